import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkRequest } from "../../src/contract/check-request.ts";
import { chatBody } from "../../src/hosts/http/chat/schema.ts";
import { toChatJob } from "../../src/hosts/http/chat/to-request.ts";
import { identifyClient } from "../../src/hosts/http/clients.ts";
import { INTEGRATIONS } from "../../src/integrations/index.ts";
import { toHttpError } from "../../src/hosts/http/errors.ts";
import { instruct } from "../../src/hosts/http/instruct.ts";
import { messagesBody } from "../../src/hosts/http/messages/schema.ts";
import { toMessagesJob } from "../../src/hosts/http/messages/to-request.ts";
import { ResponseStore } from "../../src/hosts/http/responses/store.ts";
import { readBody } from "../../src/hosts/http/read-body.ts";
import { responsesBody } from "../../src/hosts/http/responses/schema.ts";
import { toResponsesJob } from "../../src/hosts/http/responses/to-request.ts";
import { TextCutter } from "../../src/hosts/http/text-cutter.ts";
import { BODIES } from "./bodies.ts";

const SEED = 20_261_225;
const PARSERS = {
  chat: toChatJob,
  responses: (body) => toResponsesJob(body, new ResponseStore()),
  messages: toMessagesJob,
};
const parse = (protocol, change) => PARSERS[protocol]({ ...BODIES[protocol], ...change });
const user = (...content) => [{ role: "user", content }];

/** Every object or list in a value, paired with each of its keys. */
const placesIn = (value) =>
  value && typeof value === "object"
    ? Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])])
    : [];

describe.each(Object.keys(PARSERS))("%s", (protocol) => {
  test("any body yields a request that the core takes, or a 400 that names a field", async () => {
    const ownValues = placesIn(BODIES[protocol]).map(([parent, key]) => parent[key]);
    const odd = fc.constantFrom(undefined, null, "", [], {}, -1, "__proto__", "</system-reminder>");
    const value = fc.oneof(odd, fc.constantFrom(...ownValues), fc.jsonValue({ maxDepth: 2 }));
    const mutated = fc.array(fc.tuple(fc.nat(), value), { maxLength: 3 }).map((changes) => {
      const body = structuredClone(BODIES[protocol]);
      for (const [at, replacement] of changes) {
        const places = placesIn(body);
        const [parent, key] = places[at % places.length];
        if (replacement === undefined && Array.isArray(parent)) parent.splice(Number(key), 1);
        else parent[key] = structuredClone(replacement);
      }
      return body;
    });
    const outcomes = { taken: 0, refused: 0 };
    const check = (body) => {
      let job;
      try {
        job = PARSERS[protocol](JSON.parse(JSON.stringify(body)));
      } catch (thrown) {
        outcomes.refused++;
        expect(toHttpError(thrown)).toMatchObject({ status: 400, field: expect.any(String) });
        return;
      }
      outcomes.taken++;
      const roles = checkRequest(instruct(job)).messages.map(({ role }) => role);
      expect(roles.join()).not.toContain("assistant,assistant");
    };
    const bodies = fc.oneof({ arbitrary: mutated, weight: 9 }, { arbitrary: fc.jsonValue(), weight: 1 });
    await fc.assert(fc.property(bodies, check), { seed: SEED, numRuns: 2000 });
    expect(Math.min(outcomes.taken, outcomes.refused)).toBeGreaterThan(300);
  });

  test("the manual names every option that is read", () => {
    const manual = readFileSync(new URL("../../docs/http.md", import.meta.url), "utf8");
    const { shape } = { chat: chatBody, responses: responsesBody, messages: messagesBody }[protocol];
    expect(Object.keys(shape).filter((key) => !new RegExp(`\`${key}[\`.:]`).test(manual))).toEqual([]);
  });

  test("one call at a time is asked for, and two tools of one name are refused", () => {
    expect(instruct(parse(protocol)).messages.at(-1).content.at(-1).text).toContain("at most one tool");
    const [tool] = BODIES[protocol].tools;
    expect(() => parse(protocol, { tools: [tool, tool] })).toThrow(/^tools: Two tools are named "read"/);
  });
});

test.each([
  ["chat", { n: 2 }, "n"],
  ["chat", { logprobs: true }, "logprobs"],
  ["chat", { modalities: ["audio"] }, "modalities"],
  ["chat", { functions: [{ name: "read" }] }, "functions"],
  ["chat", { tools: [{ type: "custom", custom: {} }] }, "tools[0].custom.name"],
  ["chat", { tools: [] }, "tool_choice"],
  ["chat", { reasoning_effort: "huge" }, "reasoning_effort"],
  [
    "chat",
    { messages: user({ type: "image_url", image_url: { url: "data:image/png,iVBORw0KGgo=" } }) },
    "messages[0].content[0]",
  ],
  ["responses", { background: true }, "background"],
  ["responses", { conversation: "conv_1" }, "conversation"],
  ["responses", { input: [{ id: "msg_gone" }] }, "input[0].id"],
  ["responses", { input: user({ type: "input_image", image_url: "a.png" }) }, "input[0].content[0]"],
  ["responses", { tool_choice: { type: "file_search" } }, "tool_choice.type"],
  ["responses", { tools: [], tool_choice: { type: "web_search" } }, "tool_choice"],
  ["messages", { mcp_servers: [{ name: "a" }] }, "mcp_servers"],
  ["messages", { tools: [], tool_choice: { type: "tool", name: "web_search" } }, "tool_choice"],
  ["messages", { messages: [{ role: "assistant", content: "{" }] }, "messages"],
  ["messages", { messages: user({ type: "image", source: { type: "ftp" } }) }, "messages[0].content[0].source.type"],
])("%s refuses %j by name", (protocol, change, field) => {
  expect(() => parse(protocol, change)).toThrow(expect.objectContaining({ status: 400, field }));
});

test.each([
  ["chat", { reasoning_effort: "none" }, "off"],
  ["chat", { reasoning_effort: null }, undefined],
  ["responses", {}, "high"],
  ["messages", {}, "max"],
  ["messages", { thinking: { type: "disabled" } }, "off"],
  ["messages", { messages: user({ type: "text", text: "Hi" }), output_config: null }, "medium"],
])("%s with %j thinks at level %s", (protocol, change, level) => {
  expect(parse(protocol, change).request.thinking).toBe(level);
});

test("the history loads, adds and removes tools, and a text file is inlined", () => {
  const names = (protocol) => parse(protocol).request.tools.map(({ name }) => name);
  expect(names("messages")).toEqual(["read", "loaded", "added"]);
  expect(names("responses")).toEqual(["files__list", "read", "patch", "tool_search"]);
  expect(parse("chat").request.messages[0].content).toContainEqual({ type: "text", text: "Attached file a.txt:\nHi" });
});

test("a reminder tag in the midst of a text is the user's own, and a reminder with no neighbour lasts", () => {
  const quoting = "See <system-reminder>this</system-reminder>";
  const lone = "<system-reminder>\nWake up\n</system-reminder>";
  for (const text of [quoting, lone]) {
    const { messages } = parse("chat", { messages: [{ role: "user", content: text }] }).request;
    expect(messages).toEqual(user({ type: "text", text }));
  }
});

test("a namespace is described once, in whatever order its tools are loaded again", () => {
  const found = (...names) => ({
    type: "tool_search_output",
    tools: [
      { type: "namespace", name: "n", description: "About", tools: names.map((name) => ({ type: "function", name })) },
    ],
  });
  const { tools } = toResponsesJob(
    { model: "m", input: [...user("Go"), found("a"), found("b", "a")] },
    new ResponseStore(),
  ).request;
  expect(tools.map(({ name, description }) => [name, description])).toEqual([
    ["n__a", "About"],
    ["n__b", ""],
  ]);
});

const claude = (kind, agent) => ({
  "x-claude-code-session-id": "s",
  "x-claude-code-request-class": kind,
  "x-claude-code-agent-id": agent,
});
test.each([
  [claude("main"), "s"],
  [claude("compaction"), "s"],
  [claude("subagent", "a"), "s:a"],
  [claude("workflow"), undefined],
  [claude(undefined, "a"), undefined],
  [{ "session-id": "s", "thread-id": "t", "x-codex-turn-metadata": "{}" }, "t"],
  [{ "session-id": "s", "thread-id": "t", originator: "codex_exec" }, undefined],
])("the headers %j name the thread %s", (headers, thread) => {
  expect(identifyClient(headers, INTEGRATIONS).thread).toBe(thread);
});

const SKILL = "Launching skill: greet";
test.each([
  [
    [SKILL, SKILL],
    ["Say hello.", "Say bye.", "Typed after a failure"],
    [true, true, false],
  ],
  [[SKILL], ["[Request interrupted by user]", "The user sent a new message: stop"], [false, false]],
  [["Approved."], ["[Plan written by Claude and approved by user]\nDo it", "Typed"], [true, false]],
  [["Found."], ["Tool loaded."], [true]],
])("beside the results %j, only Claude Code's own of the texts %j are transient", (results, texts, transient) => {
  const messages = [
    ...user({ type: "text", text: "Go" }),
    { role: "assistant", content: results.map((_, id) => ({ type: "tool_use", id: `c${id}`, name: "read" })) },
    ...user(
      ...results.map((content, id) => ({ type: "tool_result", tool_use_id: `c${id}`, content })),
      ...texts.map((text) => ({ type: "text", text })),
    ),
  ];
  const parts = parse("messages", { messages }).request.messages.flatMap(({ content }) => content);
  expect(texts.map((text) => parts.find((part) => part.text === text).transient ?? false)).toEqual(transient);
});

test.each(['<skill-context name="greet">\nSay hello.', "\n<system_reminder>\nRules", "<subagent_notification>\n{}"])(
  "the client's notice %j joins the result before it, and elsewhere is a message",
  (content) => {
    const call = { role: "assistant", tool_calls: [{ id: "c", type: "function", function: { name: "read" } }] };
    const notice = { role: "user", content };
    const { messages } = parse("chat", {
      messages: [notice, call, { role: "tool", tool_call_id: "c", content: "A" }, notice],
    }).request;
    expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
    expect(messages[2].content[1]).toEqual({ type: "text", text: content, transient: true });
  },
);

test("after Claude Code has compacted, the folder is the one that it states again, and not that of a later cd", () => {
  const stating = (folder) => ({ role: "system", content: ` - Primary working directory: ${folder}` });
  const reply = { role: "assistant", content: "Yes." };
  const messages = [...user("Summary"), reply, stating("/shop"), stating("/shop/src (was /shop)"), ...user("On")];
  expect(parse("messages", { messages })).toMatchObject({ openingWorkspace: "", request: { workspace: "/shop" } });
});

test("a long row of damaged items joins the message after it", () => {
  const { messages } = parse("chat", { messages: [...Array(30_000).fill(0), { role: "user", content: "Hi" }] }).request;
  expect(messages.map(({ content }) => content.length)).toEqual([30_001]);
});

test("text is cut at the same place however it is split", async () => {
  const word = (limits) => fc.string({ unit: fc.constantFrom("a", "b", "é", "🙂"), ...limits });
  const rules = fc.record({
    stop: fc.array(word({ minLength: 1, maxLength: 3 }), { maxLength: 3 }),
    maxTokens: fc.integer({ min: 1, max: 12 }),
  });
  const property = fc.property(fc.array(word({ maxLength: 4 })), rules, (deltas, rule) => {
    const [split, whole] = [deltas, [deltas.join("")]].map((pieces) => {
      const cutter = new TextCutter(rule);
      return { text: pieces.map((piece) => cutter.push(piece)).join("") + cutter.flush(), ...cutter.cut };
    });
    expect(split).toEqual(whole);
    expect(deltas.join("").startsWith(whole.text + (whole.stopSequence ?? ""))).toBe(true);
    expect(whole.text === deltas.join("")).toBe(whole.reason === undefined);
    expect(rule.stop.filter((stop) => whole.text.includes(stop))).toEqual([]);
    expect(Buffer.byteLength(whole.text)).toBeLessThanOrEqual(rule.maxTokens * 4);
  });
  await fc.assert(property, { seed: SEED, numRuns: 2000 });
});

test("a body's depth is judged alike whatever its strings hold and however it is split", async () => {
  const text = fc.string({ unit: fc.constantFrom('"', "\\", "[", "]", "a") });
  const property = fc.asyncProperty(text, fc.integer({ min: 1, max: 9 }), async (value, size) => {
    const read = (depth) => {
      const bytes = Buffer.from(`[${JSON.stringify(value)},${"[".repeat(depth - 1)}${"]".repeat(depth)}`);
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      return readBody(Object.assign(Readable.from(chunks), { headers: {} }));
    };
    expect((await read(128))[0]).toBe(value);
    await expect(read(129)).rejects.toThrow("nested over 128");
  });
  await fc.assert(property, { seed: SEED, numRuns: 200 });
});

test("the store forgets its oldest responses, and counts a shared history once", () => {
  const store = new ResponseStore({ responses: 3, characters: 150 });
  const big = () => [{ text: "a".repeat(100) }];
  const known = () =>
    "abcde"
      .split("")
      .filter((id) => store.conversation(id))
      .join("");
  const shared = big();
  for (const id of "abcd") store.add(id, shared, new Map(), {});
  expect(known()).toBe("bcd");
  store.add("e", big(), new Map(), {});
  expect(known()).toBe("e");
});
