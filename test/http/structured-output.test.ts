import { expect, test } from "vitest";
import { ROUTES, useServer } from "./server.ts";

const server = useServer();
const RESPONSES = "/v1/responses";
const WORDS = "^([A-Za-z0-9]+\\s?)*$";
const string = (pattern) => ({ type: "string", pattern });
const CODEX_TITLE = { "x-codex-turn-metadata": '{"request_kind":"turn","thread_source":"thread_title"}' };

function ask(schema, reply, { headers, ...more } = {}) {
  server.play((run) => run.text(reply));
  const text = { format: { type: "json_schema", name: "answer", schema } };
  return server.post(RESPONSES, ROUTES[RESPONSES](`Write ${reply}`, { text, ...more }), { headers });
}

const ONE_OF_REQUIRED = { type: "object", oneOf: [{ required: ["a"] }, { required: ["b"] }] };
const TREE = {
  type: "object",
  properties: { children: { type: "array", items: { $ref: "#" } } },
  required: ["children"],
};

test.each([
  [string("^\\p{L}+$"), '"Żółć"', '"a1"'],
  [string("^(?=.*\\d)\\w+$"), '"abc1"', '"abc"'],
  [{ properties: { a: string("^a$"), b: string("^b$") } }, '{"a":"a","b":"b"}', '{"a":"a","b":"a"}'],
  [ONE_OF_REQUIRED, '{"a":1}', '{"a":1,"b":2}'],
  [{ enum: [[1, 2], { a: 1 }] }, "[1,2]", "[2,1]"],
  [{ type: "integer", format: "int64" }, "9223372036854775807", "1.5"],
  [{ type: "number", multipleOf: 0.01 }, "0.07", "0.075"],
  [{ type: "string", maxLength: 1 }, '"🙂"', '"ab"'],
  [{ not: { type: "string" } }, "null", '"a"'],
  [{ required: ["constructor"] }, '{"constructor":1}', "{}"],
  [{ $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "string" }] }, '["a",1]', "[1]"],
  [{ $schema: "https://json-schema.org/draft/2020-12/schema", prefixItems: [{ type: "string" }] }, '["b",1]', "[2]"],
  [{ $defs: { id: { type: "integer" } }, items: { $ref: "#/$defs/id" } }, "[3]", '["3"]'],
  [TREE, '{"children":[{"children":[]}]}', '{"children":[{}]}'],
])("the schema %j takes %s and not %s", async (schema, good, bad) => {
  expect((await (await ask(schema, good)).json()).output[0].content[0].text).toBe(good);
  expect((await (await ask(schema, bad)).json()).error.code).toBe("reply-rejected");
  expect(server.runs()).toHaveLength(3);
});

test("a pattern that would freeze a backtracking engine gets its true verdict, at ten times the length", async () => {
  const response = await ask(string(WORDS), `"${"word ".repeat(116)}."`);
  expect([response.status, (await response.json()).error.message]).toEqual([
    502,
    expect.stringContaining("must match"),
  ]);
});

test("a check that never ends leaves the server free, and is given up with a line in the log", async () => {
  let isAnswered = false;
  const answer = ask(string(`(?=.)${WORDS}`), `"${"a".repeat(580)}."`).finally(() => (isAnswered = true));
  await expect.poll(() => server.runs()[0]?.outcome).toBe("finished");
  expect([(await fetch(`${server.url}/health`)).status, isAnswered]).toEqual([200, false]);
  expect((await answer).status).toBe(200);
  expect(server.log()).toContainEqual(
    expect.objectContaining({ level: "warn", why: "it takes too much time or memory" }),
  );
  expect((await ask(string("^a$"), '"b"')).status).toBe(502);
});

test("with a schema that refers to another document, any JSON passes and the log says so", async () => {
  expect((await ask({ $ref: "other.json" }, "[4]")).status).toBe(200);
  expect(server.log()).toContainEqual(expect.objectContaining({ why: expect.stringContaining("another document") }));
});

test("however often a client retries a rejected reply, it is paid for twice at most", async () => {
  const schema = { properties: { title: { type: "string", maxLength: 36 } } };
  const title = (letter) => JSON.stringify({ title: letter.repeat(38) });
  const statuses = [];
  for (let attempt = 0; attempt < 30; attempt++) statuses.push((await ask(schema, title("a"))).status);
  expect([new Set(statuses), server.runs().length]).toEqual([new Set([502]), 2]);

  const toCodex = await ask(schema, title("b"), { stream: true, headers: CODEX_TITLE });
  expect([toCodex.status, server.runs().length]).toEqual([400, 4]);
});
