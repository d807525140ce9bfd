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
  [{ type: "number", minimum: 0, exclusiveMinimum: true }, "0.5", "0"],
  [{ definitions: { n: { id: "#n", type: "integer" } }, items: { $ref: "#n" } }, "[5]", '["5"]'],
  [{ items: [{ type: "string" }], unevaluatedItems: false }, '["c"]', '["c",1]'],
  [{ items: { nullable: true, allOf: [{ type: "integer" }] } }, "[6,null]", '["6"]'],
  [{ items: { nullable: true, type: "string", enum: ["d"] } }, '["d",null]', '["e"]'],
  [{ properties: { nullable: { const: { nullable: true } } } }, '{"nullable":{"nullable":true}}', '{"nullable":null}'],
  [{ type: "string", format: "date-time" }, '"2026-02-28T10:00:00+01:00"', '"2026-02-30T10:00:00Z"'],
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

test("a check that never ends leaves the server free, and its reply is an error", async () => {
  let isAnswered = false;
  const answer = ask(string(`(?=.)${WORDS}`), `"${"a".repeat(580)}."`).finally(() => (isAnswered = true));
  await expect.poll(() => server.runs()[0]?.outcome).toBe("finished");
  expect([(await fetch(`${server.url}/health`)).status, isAnswered]).toEqual([200, false]);
  expect((await (await answer).json()).error.message).toMatch(/could not be checked .* too much time/);
  expect(server.runs()).toHaveLength(1);
  expect((await ask(string("^a$"), '"b"')).status).toBe(502);
});

test.each([
  [{ properties: { age: { type: "int" } } }, "properties.age.type: must be equal to one of"],
  [{ properties: { age: "integer" } }, "properties.age: must be object"],
  [{ items: { $ref: "#/$defs/gone" } }, "#/$defs/gone"],
  [{ $ref: "other.json" }, "other.json"],
  [{ $ref: "#" }, "call stack"],
  [string("("), "regular expression"],
])("the schema %j is refused before any run", async (schema, cause) => {
  const response = await ask(schema, "[4]", { stream: true });
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining(cause)]);
  expect(server.runs()).toEqual([]);
});

test("a custom tool's text is held to its regular expression", async () => {
  server.play(async (run) => {
    for (const input of ["12 or so", "12"]) await run.callTool("count", { input });
  });
  const tools = [{ type: "custom", name: "count", format: { type: "grammar", syntax: "regex", definition: "\\d+" } }];
  const { output } = await (await server.post(RESPONSES, ROUTES[RESPONSES]("Count", { tools }))).json();
  expect(output).toMatchObject([{ type: "custom_tool_call", input: "12" }]);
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
