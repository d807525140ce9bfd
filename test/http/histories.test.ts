// A client sends its whole history with every request, so nothing in it may end a session.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { attachmentPart } from "../../src/hosts/attachment.ts";
import { PNG, ruleOf } from "../support/world.ts";
import { BODIES } from "./bodies.ts";
import { ROUTES, useServer } from "./server.ts";

const server = useServer();
const [CHAT, RESPONSES, MESSAGES] = Object.keys(ROUTES);
const PATHS = { chat: CHAT, responses: RESPONSES, messages: MESSAGES };
const SEED = 20_261_226;
const user = (...content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const base64 = (text, encoding) => Buffer.from(text, encoding).toString("base64");
const listName = (path) => (path === RESPONSES ? "input" : "messages");
const send = (path, list, more) => server.post(path, { ...ROUTES[path]("", more), [listName(path)]: list });

test.each([
  [RESPONSES, [{ type: "function_call_output", output: "The scheduled task" }], /^The scheduled task/],
  [RESPONSES, [{ type: "compaction", encrypted_content: "gAAAAAB" }], /compacted into a form that cannot be read/],
  [RESPONSES, [user({ type: "input_image", file_id: "file_1" })], /stored with another provider/],
  [RESPONSES, [{ type: "item_reference", id: "msg_gone" }], /no longer stored/],
  [RESPONSES, [{ type: "mcp_call", id: "a", name: "docs", output: "Found" }], /kind mcp_call.*"output":"Found"/],
  [
    RESPONSES,
    [
      { type: "shell_call", call_id: "c1", action: { commands: ["ls"] } },
      { type: "shell_call_output", call_id: "c1", output: [{ stdout: "a.txt" }] },
    ],
    /call c1 of tool shell\n.*"ls".*result of call c1\n.*a\.txt/s,
  ],
  [CHAT, [user({ type: "file", file: { filename: "a.txt", file_data: base64("Bare") } })], /a\.txt:\nBare/],
  [CHAT, [user({ type: "image_url", image_url: { url: "https://site.test/a.png" } })], /site\.test\/a\.png \(a link/],
  [CHAT, [user({ type: "image_url", image_url: "data:image/svg+xml,%3Csvg%3E%C3%A9" })], /<svg>é/],
  [CHAT, [user({ type: "image_url", image_url: { url: "data:image/png,AAAA" } })], /\(damaged\) cannot/],
  [CHAT, [user({ type: "input_audio", input_audio: { data: "AAAA", format: "wav" } })], /\(audio\) cannot/],
  [
    CHAT,
    [
      { role: "assistant", content: null, function_call: { name: "read", arguments: "{}" } },
      { role: "function", name: "read", content: "Old result" },
    ],
    /"name":"read".*Old result/s,
  ],
  [MESSAGES, [user({ type: "image", source: { type: "url", url: "https://site.test/b.png" } })], /b\.png \(a link/],
  [MESSAGES, [user({ type: "tool_result", content: "Lost result" })], /^Lost result/],
  [MESSAGES, [assistant({ type: "compaction", content: "Earlier work" })], /so far:\nEarlier work/],
  [MESSAGES, [assistant({ type: "mcp_tool_use", id: "a", name: "docs", input: {} })], /kind mcp_tool_use.*"docs"/],
])("%s carries %j", async (path, items, told) => {
  expect((await send(path, [...items, user("Go on")])).status).toBe(200);
  expect(server.runs()[0].prompt).toMatch(told);
});

test("a task that Codex delivers as a result with no call is the user's next message", async () => {
  const { output } = await (await send(RESPONSES, [user("TEXT Ready")])).json();
  await send(RESPONSES, [user("TEXT Ready"), ...output, { type: "function_call_output", output: "The task" }]);
  expect([server.actions(), server.runs()[1].prompt]).toEqual([["start", "follow-up"], "The task"]);
});

test("an unknown item costs no run in mid-turn, and is logged once, without its content", async () => {
  const tools = [{ type: "function", name: "read" }];
  const input = [user("TEXT Looking.\nCALL read {}")];
  const [text, call] = (await (await send(RESPONSES, input, { tools })).json()).output;
  const unknown = { type: "hologram", words: "private words" };
  input.push(
    text,
    unknown,
    call,
    unknown,
    { type: "function_call_output", call_id: call.call_id, output: "A" },
    unknown,
  );
  expect((await send(RESPONSES, input, { tools })).status).toBe(200);

  expect(server.actions()).toEqual(["start", "continue"]);
  expect(server.runs()[0].toolCalls[0].result.text).toContain("private words");
  expect(server.log().flatMap(({ what }) => what ?? [])).toEqual(["an item of the kind hologram"]);
  expect(server.world.logText()).not.toContain("private words");
});

describe.each(Object.entries(PATHS))("%s", (protocol, path) => {
  const listsIn = (value) =>
    value && typeof value === "object"
      ? [...(Array.isArray(value) ? [value] : []), ...Object.values(value).flatMap(listsIn)]
      : [];
  const historyOf = (name) => BODIES[name][listName(PATHS[name])];

  test("whatever is put into a valid history, the request is answered and the newest message arrives", async () => {
    const everyItem = Object.keys(PATHS).flatMap((name) => listsIn(historyOf(name)).flat());
    const foreign = fc.constantFrom(...everyItem);
    const damaged = fc.tuple(foreign, fc.nat(), fc.option(fc.jsonValue({ maxDepth: 1 }))).map(([item, at, value]) => {
      const keys = Object.keys(item);
      return { ...item, [keys[at % keys.length]]: value ?? undefined };
    });
    const unknown = fc.record({ type: fc.string(), role: fc.string(), content: fc.jsonValue() }, { requiredKeys: [] });
    const insertion = fc.tuple(fc.nat(), fc.nat(), fc.oneof(foreign, damaged, unknown, fc.jsonValue()));
    server.play((run) => run.text(run.prompt.includes("The newest message") ? "Arrived" : "Lost"));

    const property = fc.asyncProperty(fc.array(insertion, { minLength: 1, maxLength: 12 }), async (insertions) => {
      const history = structuredClone(historyOf(protocol));
      for (const [which, at, item] of insertions) {
        const lists = listsIn(history);
        const list = which % 2 ? history : lists[which % lists.length];
        list.splice(at % (list.length + 1), 0, structuredClone(item));
      }
      const response = await send(path, [...history, user("The newest message")]);
      expect(await response.text()).toContain('"Arrived"');
    });
    await fc.assert(property, { seed: SEED, numRuns: 60 });
  });
});

test.each([
  ["image/jpeg", PNG, { type: "image", mediaType: "image/png", data: PNG }],
  ["application/octet-stream", PNG, { type: "image", mediaType: "image/png", data: PNG }],
  ["image/jpg", "/9j/4AAQ", { type: "image", mediaType: "image/jpeg", data: "/9j/4AAQ" }],
  ["", base64("RIFF....WEBP"), expect.objectContaining({ mediaType: "image/webp" })],
  ["image/png", base64("Not an image"), undefined],
  ["image/png", "no base64!", undefined],
  ["application/zip", base64("PK\x03\x04\0"), undefined],
  ["text/plain", base64("\ufeffcafé"), "café"],
  ["text/plain", base64("\ufeffcafé", "utf16le"), "café"],
  ["text/csv", base64("café", "latin1"), "café"],
  ['text/plain; charset="shift_jis"', "k/qWew==", "日本"],
  ["application/x-sh", base64("echo é"), "echo é"],
])("a file declared as %j with the bytes %s becomes %j", (mediaType, data, expected) => {
  const part = typeof expected === "string" ? { type: "text", text: `Attached file a:\n${expected}` } : expected;
  expect(attachmentPart(mediaType, data, "a")).toEqual(part);
});

test("an image with the wrong media type reaches Cursor with the right one", async () => {
  await send(MESSAGES, [user({ type: "image", source: { type: "base64", media_type: "image/jpeg", data: PNG } })]);
  expect(server.runs()[0].images).toMatchObject([{ mimeType: "image/png", data: PNG }]);
});

test.each([
  ["Copilot CLI", "* Current working directory: /copilot", "The project's folder is /copilot."],
  ["Qwen Code", "I'm currently working in the directory: /qwen", "The project's folder is /qwen."],
  ["a client that states none", "Be brief.", "placeholder"],
])("the model is told the folder of %s", async (_, system, told) => {
  await send(CHAT, [{ role: "system", content: system }, user("Where?")]);
  expect(ruleOf(server.runs()[0])).toContain(told);
});
