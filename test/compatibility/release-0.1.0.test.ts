// A program as someone would have written it against release 0.1.0. It uses public names only, and every later release
// must keep it working. Replies may gain fields, so add to this file but never loosen or remove an expectation.
import { expect, test } from "vitest";
import { launchForTest, TOKEN } from "../http/server.ts";
import { setUp, user } from "../support/bridge.ts";
import { runCommand } from "../support/command.ts";
import { worldForTest } from "../support/world.ts";

const number = expect.any(Number);
const text = expect.any(String);
const USAGE = { input: number, output: number, cacheRead: number, cacheWrite: number, reasoning: number, cost: number };
const COMPOSER = { id: "composer-2.5", name: text, window: number, levels: expect.any(Array) };
const CLOCK = { name: "clock", description: "Tells the time.", inputSchema: { type: "object", properties: {} } };

test("the entry points are where they were", async () => {
  expect(Object.keys(await import("../../dist/index.js"))).toContain("createBridge");
  const plugin = await import("../../dist/hosts/opencode/plugin.js");
  expect(plugin).toMatchObject({
    default: { id: text, server: expect.any(Function) },
    createCursor: expect.any(Function),
  });
  expect((await import("../../dist/hosts/pi/extension.js")).default).toBeTypeOf("function");
});

test("the library runs a tool loop, lists models and reports errors by code", async () => {
  const { bridge, world } = await setUp({ settings: { logLevel: "info", fast: false } });
  bridge.warmUp();
  const request = { model: "composer-2.5", sessionId: "s", instructions: "Be brief.", tools: [CLOCK] };
  const messages = [user("CALL clock {}\nTEXT It is noon.")];
  const first = await bridge.complete({ ...request, messages });
  const [call] = first.message.content;
  expect(first).toMatchObject({ reason: "tool-calls", text: "", message: { role: "assistant" } });
  expect(call).toMatchObject({ type: "tool-call", id: text, name: "clock", input: {} });

  messages.push(first.message, { role: "tool", callId: call.id, content: [{ type: "text", text: "12:00" }] });
  const events = await Array.fromAsync(bridge.step({ ...request, messages }, new AbortController().signal));
  expect(events.map((event) => event.delta ?? "").join("")).toContain("It is noon.");
  expect(events.at(-1)).toMatchObject({ type: "end", reason: "stop", usage: USAGE, spend: USAGE });
  expect(world.actions("s")).toEqual(["start", "continue"]);

  expect(bridge.models()).toContainEqual(expect.objectContaining(COMPOSER));
  expect(await bridge.complete({ purpose: "aside", messages: [user("TEXT A title")] })).toMatchObject({
    text: "A title",
  });
  await expect(bridge.complete({ model: "no-such-model", messages })).rejects.toMatchObject({
    name: "BridgeError",
    code: "unknown-model",
    message: text,
    retryable: false,
  });
  await bridge.release("s");
  await bridge.forget("s");
  expect(world.agentFolders()).toEqual([]);
});

test("the commands print the same JSON", async () => {
  const world = await worldForTest();
  const json = async (...args) => JSON.parse((await runCommand(world, [...args, "--json"])).stdout);

  expect(await json("ask", "--model", "composer-2.5", "TEXT Hello")).toMatchObject({ text: "Hello", usage: USAGE });
  expect(await json("usage", "--days", "1")).toMatchObject([
    { day: text, model: "composer-2.5", calls: 1, unpricedCalls: 0, ...USAGE },
  ]);
  expect(await json("models")).toContainEqual(expect.objectContaining(COMPOSER));
  expect(await json("sync-models")).toMatchObject({ added: [], removed: [], changed: [] });
  expect(await json("token")).toMatchObject({ token: text });
  expect(JSON.stringify(await json("doctor"))).toContain('"check":"Runtime","status":"ok"');

  const { folder, status } = world.project();
  const outcome = await json("delegate", "--isolate", "--cwd", folder, "OWN shell echo new > new.txt\nTEXT Done.");
  expect(outcome).toMatchObject({ status: "completed", handle: text, patch: { file: text, root: folder } });
  expect(JSON.stringify(outcome)).toContain("new.txt");
  expect(status()).toEqual([]);
});

test("the routes answer in the same form", async () => {
  const { url, post } = await launchForTest(await worldForTest());
  const get = (path, token = TOKEN) => fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  const ask = async (path, body) => (await post(path, { model: "composer-2.5", ...body })).json();
  const messages = [{ role: "user", content: "TEXT Hello" }];

  expect((await get("/health")).status).toBe(200);
  expect((await (await get("/v1/models")).json()).data).toContainEqual(expect.objectContaining({ id: "composer-2.5" }));
  expect(await (await get("/v1/models/composer-2.5")).json()).toMatchObject({ id: "composer-2.5" });
  expect(await ask("/v1/chat/completions", { messages })).toMatchObject({
    object: "chat.completion",
    choices: [{ finish_reason: "stop", message: { role: "assistant", content: "Hello" } }],
    usage: { prompt_tokens: number, completion_tokens: number },
  });
  expect(await ask("/v1/responses", { input: "TEXT Hello" })).toMatchObject({
    object: "response",
    status: "completed",
    output: [{ type: "message", content: [{ type: "output_text", text: "Hello" }] }],
  });
  expect(await ask("/v1/messages", { messages, max_tokens: 100 })).toMatchObject({
    type: "message",
    stop_reason: "end_turn",
    content: [{ type: "text", text: "Hello" }],
  });
  expect(await ask("/v1/messages/count_tokens", { messages })).toEqual({ input_tokens: number });

  expect((await get("/v1/models", "wrong")).status).toBe(401);
  const unknown = await post("/v1/chat/completions", { model: "no-such-model", messages });
  expect([unknown.status, (await unknown.json()).error.code]).toEqual([404, "model_not_found"]);
});
