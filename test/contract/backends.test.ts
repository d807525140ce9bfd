// What a host can count on, whichever backend is in use. `cursor` is the stand-in or the fake CLI.
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { setUpCli } from "../fake-cli/index.ts";
import { promptScript } from "../stand-in/index.ts";
import { fingerprint } from "../stand-in/paging.ts";
import { chat, result, setUp, user } from "../support/bridge.ts";
import { filesUnder, PNG, ruleOf } from "../support/world.ts";

const never = () => new Promise(() => {});

describe.each([
  ["sdk", (finished) => setUp({ finished })],
  ["cli", setUpCli],
])("on the %s backend", (backend, start) => {
  let world, bridge, open, cursor, close, linesBefore;
  const actions = () =>
    world
      .log()
      .slice(linesBefore)
      .flatMap((line) => (line.message === "step" ? line.action : []));

  beforeAll(async () => {
    const context = await start((closer) => (close = closer));
    ({ world, bridge, open } = context);
    cursor = context.cli ?? context.standIn;
  });
  beforeEach(async () => {
    await bridge.forget("session");
    cursor.script = promptScript;
    cursor.requests.length = 0;
    linesBefore = world.log().length;
  });
  afterAll(() => close());

  test("a tool loop is one run that leaves no trace, and a title does not disturb the follow-up in a new bridge", async () => {
    const project = world.project();
    const theirFiles = () => [".cursor", ".config"].flatMap((name) => filesUnder(join(world.home, name)));
    const before = theirFiles();
    const talk = chat(bridge, { workspace: project.folder, instructions: "Speak Dutch." });
    const first = await talk.step(user('THINK 1\nTEXT Looking.\nCALL read {"path":"a"}\nCALL write {"path":"b"}'));
    expect(first.events[0]).toEqual({ type: "thinking", delta: "thought0 " });
    expect(first).toMatchObject({ reason: "tool-calls", text: "Looking." });
    const [read, write] = first.calls;
    expect([read.name, read.input, write.name, write.input]).toEqual(["read", { path: "a" }, "write", { path: "b" }]);
    const second = await talk.step({ ...result(write, "no"), isError: true }, result(read, "A"));
    expect(second).toMatchObject({ reason: "stop", text: "[read returned: A][write failed: no]" });
    expect(second.spend.input).toBeGreaterThanOrEqual(second.usage.input);
    expect(second.spend.cost).toBeGreaterThan(0);

    await chat(bridge, { purpose: "aside" }).step(user("Generate a title"));
    talk.bridge = open();
    talk.request.instructions = "Speak Greek.";
    await talk.step(user("And now?"));
    const [opening, title, followUp] = cursor.requests;
    expect(actions()).toEqual(["start", "continue", "side-call", "follow-up"]);
    expect(opening.tools[0]).toMatchObject({ name: "read", inputSchema: { type: "object" } });
    expect(ruleOf(opening)).toMatch(/CallMcpTool with {"server":"[\w-]+","toolName".*## read\nDoes a read\.\n{"type"/s);
    expect(opening.view.text.split("Does a read.")).toHaveLength(2);
    expect(title).toMatchObject({ tools: [], history: [] });
    expect(followUp).toMatchObject({
      prompt: expect.stringMatching(/\nAnd now\?$/),
      conversationId: opening.conversationId,
    });
    expect(followUp.history.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "assistant"]);
    expect(ruleOf(opening)).toContain(`Speak Dutch.\n\n# Project\nThe project's folder is ${project.folder}.`);
    expect(followUp.view.text).toMatch(/Speak Greek/);
    expect([project.status(), theirFiles()]).toEqual([[], before]);
  });

  test("a 500 kB prompt arrives whole, and text comes back exactly once", async () => {
    const deltas = ["ha", "ha", "\n", "\n", "\u2028", "日本語🙂".repeat(20_000)];
    const prompt = "wörd\u2028 ".repeat(56_000);
    cursor.script = (run) => deltas.forEach((delta) => run.text(delta));
    const { text } = await chat(bridge).step(user(prompt));
    expect([text === deltas.join(""), cursor.requests[0].prompt === prompt]).toEqual([true, true]);
  });

  test.each([
    ["lines of multi-byte text", "日本語🙂 a line\n".repeat(6000)],
    ["one huge line", "🙂é".repeat(20_000)],
  ])("the model reads all of a large result of %s, in one run, with the tool run once", async (_, output) => {
    const talk = chat(bridge);
    const { calls } = await talk.step(user("READALL read {}"));
    const last = await talk.step(result(calls[0], output));
    expect(last).toMatchObject({ reason: "stop", calls: [], text: expect.stringContaining(fingerprint(output)) });
    expect(cursor.requests).toHaveLength(1);
  });

  test("an attached image reaches the model", async () => {
    const step = await chat(bridge).step(user("Look", { type: "image", mediaType: "image/png", data: PNG }));
    expect(cursor.requests[0].images).toMatchObject([{ mimeType: "image/png", data: PNG }]);
    expect(step.events.filter(({ kind }) => kind === "warning")).toEqual([]);
  });

  test("a host's retry gets the same calls again, and the run stays parked", async () => {
    const talk = chat(bridge, { sessionId: undefined });
    const first = await talk.step(user("CALL read {}\nTEXT More.\nCALL write {}"));
    const second = await talk.step(result(first.calls[0], "A"));
    talk.messages.pop();
    expect(await talk.step()).toMatchObject({ text: second.text, calls: second.calls });
    expect((await talk.step(result(second.calls[0], "B"))).text).toBe("[write returned: B]");
    expect(cursor.requests).toHaveLength(1);
    expect(actions()).toEqual(["start", "continue", "repeat", "continue"]);
  });

  test("a tool whose approval takes 90 s runs once, and the model sees its result and no other", async () => {
    cursor.script = async (run) => run.text(run.prompt === "Go" ? (await run.callTool("write")).text : run.prompt);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const talk = chat(bridge);
    const { calls } = await talk.step(user("Go"));
    vi.advanceTimersByTime(90_000);
    const last = await talk.step(result(calls[0], "Approved late"));
    expect(last).toMatchObject({ reason: "stop", calls: [], text: expect.stringContaining("Approved late") });
    expect(new Set(cursor.requests.map((run) => run.conversationId)).size).toBe(1);
  });

  test("an abort ends the run, and the next step restates the aborted turn", async () => {
    cursor.script = (run) => (run.prompt === "Long" ? (run.text("Partial"), never()) : run.text("Done"));
    const talk = chat(bridge);
    talk.onEvent = (_, abort) => abort();
    expect(await talk.step(user("Long"))).toMatchObject({ reason: "aborted", text: "Partial" });
    await cursor.requests[0].ended;
    talk.onEvent = undefined;
    expect((await talk.step(user("Next"))).text).toBe("Done");
    expect(cursor.requests[1].prompt).toMatch(
      /may already have.*user\nLong\n.*assistant\nPartial\n<\/record-\w+>\n\nNext$/s,
    );
  });

  test("pruned tool output and a reminder that moves on are no edits, but an edited message is", async () => {
    const reminder = { type: "text", text: "Plan only.", transient: true };
    const talk = chat(bridge);
    const { calls } = await talk.step(user("CALL read {}", reminder));
    await talk.step(result(calls[0], "Long output"));
    talk.messages[0] = user("CALL read {}");
    talk.messages[2] = result(calls[0], "[pruned]");
    await talk.step(user("Next", reminder));
    expect(cursor.requests[1].prompt).toBe("Next\n\nPlan only.");

    talk.messages[0] = user("Edited");
    await talk.step(user("Last"));
    expect(actions()).toEqual(["start", "continue", "follow-up", "rebuild"]);
    expect(cursor.requests[2].history).toEqual([]);
  });

  test("conversations that open alike stay apart without a session id", async () => {
    let replies = 0;
    cursor.script = (run) => run.text(run.history[1]?.text ?? `reply ${replies++}`);
    const talks = Array.from({ length: 3 }, () => chat(bridge, { sessionId: undefined }));
    const first = await Promise.all(talks.map((talk) => talk.step(user("Hi"))));
    const second = await Promise.all(talks.toReversed().map((talk) => talk.step(user("Again"))));
    expect(second.toReversed().map(({ text }) => text)).toEqual(first.map(({ text }) => text));
    expect(cursor.requests.slice(3).map(({ prompt }) => prompt)).toEqual(Array(3).fill("Again"));
  });

  test("a spent quota is a coded error in Cursor's words, and an unknown model starts no run", async () => {
    const { error } = await chat(bridge).step(user("FAIL resource_exhausted You've hit your usage limit"));
    expect(error).toMatchObject({ code: "quota-spent", message: expect.stringContaining("hit your usage limit") });
    expect((await chat(bridge, { model: "composer-9" }).step(user("Hi"))).error.code).toBe("unknown-model");
    expect(cursor.requests).toHaveLength(1);
  });

  test("a rejected key is reported as that, also with a model that is newer than our list", async () => {
    const { error } = await chat(open({ settings: { backend } }), { model: "nova-9", apiKey: "invalid-key" }).step(
      user("Hi"),
    );
    expect(error.code).toBe("key-rejected");
  });
});
