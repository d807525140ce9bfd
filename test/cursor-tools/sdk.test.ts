// Cursor's own tools, through the library and the real SDK.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { parsePatch } from "diff";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { toCard } from "../../src/backends/shared/to-card.ts";
import { Redactor } from "../../src/system/redact.ts";
import { promptScript } from "../stand-in/index.ts";
import { chat, result, setUp, user } from "../support/bridge.ts";
import { runCommand } from "../support/command.ts";
import { isAlive, KEY, ruleOf, writeFiles } from "../support/world.ts";
import { CARDS, FILES, PLAN, useEveryTool } from "./every-tool.ts";

let world, standIn, bridge, open, close;
beforeAll(async () => ({ world, standIn, bridge, open } = await setUp({ finished: (end) => (close = end) })));
afterAll(() => close());
beforeEach(() => {
  standIn.requests.length = 0;
  standIn.script = promptScript;
});

function start(files = {}, on = bridge) {
  const project = world.project(files);
  return { project, talk: chat(on, { workspace: project.folder, sessionId: project.folder, cursorTools: "agent" }) };
}
const cardsOf = ({ events }) => events.flatMap((event) => event.card ?? []);
const endedCards = (reply) => cardsOf(reply).filter(({ state }) => state !== "running");

test("every tool gives its card, in order, and a plan also comes as text", async () => {
  const { project, talk } = start(FILES);
  standIn.script = useEveryTool;
  const reply = await talk.step(user("Go"));
  expect(reply).toMatchObject({ reason: "stop", calls: [], text: `${PLAN}\n\n` });
  expect(endedCards(reply)).toMatchObject(CARDS.map((card) => ({ ...card, state: "done" })));
  expect([project.read("log.txt"), project.read("notes.txt")]).toEqual(["ran\n", "one\nthree\n"]);

  standIn.script = promptScript;
  expect(cardsOf(await talk.step(user("Go")))).toEqual([]);
  expect(world.actions(project.folder)).toEqual(["start", "follow-up"]);
});

test("Cursor works in the project with its own rules and MCP servers, and gets each version of the instructions", async () => {
  const server = { command: process.execPath, args: [join(import.meta.dirname, "../support/mcp-server.ts")] };
  const rule = (text) => ({ ".cursor/rules/own.mdc": `---\nalwaysApply: true\n---\n${text}` });
  const { project, talk } = start({
    ...rule("Project rule A."),
    ".cursor/mcp.json": JSON.stringify({ mcpServers: { theirs: server } }),
  });
  await runCommand(world, ["trust", "--yes", "--cwd", project.folder]);
  talk.request.instructions = "Be brief.";
  const reply = await talk.step(user(`OWN shell pwd; env; touch made\nNATIVE mcpState`));
  const { output } = endedCards(reply)[0];
  expect(output.split("\n")[0]).toBe(project.folder);
  expect(output).not.toMatch(/CURSOR_API_KEY|BUN_BE_BUN/);
  expect(reply.text).toContain("theirs");
  expect(statSync(join(project.folder, "made")).mode).toBe(statSync(join(project.folder, "README.md")).mode);
  expect(project.status()).toEqual(["?? made"]);

  Object.assign(talk.request, { instructions: "Be thorough.", cursorTools: "plan" });
  await talk.step(user("Next"));
  writeFiles(project.folder, rule("Project rule B."));
  talk.request.cursorTools = "agent";
  await talk.step(user("Next"));
  const [first, second, third] = standIn.requests;
  expect(ruleOf(first)).toMatch(/^(?=.*Project rule A)(?=.*Be brief)/s);
  expect(second.view.text).toContain("Be thorough");
  expect(third.wire.rule).toContain("Project rule B");
  expect(standIn.requests.map((run) => run.request.action.user.message.mode)).toEqual([1, 3, 1]);
  expect(new Set(standIn.requests.map((run) => run.conversationId)).size).toBe(1);
});

test("a switch of tool mode takes a new agent, which is told what the old one did", async () => {
  const { project, talk } = start();
  await talk.step(user("OWN shell echo 1 >> log\nTEXT Done."));
  talk.messages.at(-1).content.unshift({ type: "text", text: "Cursor shell: echo 1", transient: true });
  await talk.step(user("TEXT Still here."));
  talk.request.cursorTools = undefined;
  await talk.step(user("NATIVE shell echo 2 >> log"));
  expect(world.actions(project.folder)).toEqual(["start", "follow-up", "rebuild"]);
  expect(standIn.requests[2].prompt).toMatch(/note\nCursor shell: echo 1\n/);
  expect(project.read("log")).toBe("1\n");
});

test("a side call gets no tools of Cursor's", async () => {
  const { project, talk } = start();
  talk.request.purpose = "summary";
  expect(cardsOf(await talk.step(user("OWN shell touch made\nTEXT Summary")))).toEqual([]);
  expect(project.status()).toEqual([]);
});

test("a question is answered at once", async () => {
  let answer;
  standIn.script = async (run) => (answer = await run.own.ask("Which one?"));
  expect((await start().talk.step(user("Go"))).reason).toBe("stop");
  expect(answer.question.result).toHaveProperty("rejected");
  expect(standIn.requests[0].excludedTools).toEqual(["ask_question_tool_call"]);
});

test("a tool that ends under another id gives one card, and one that never ends says so", async () => {
  standIn.script = ({ own }) => {
    own.begin("read", { path: "lost" });
    own.begin("read", { path: "found" })({ success: { content: "x" } }, { otherId: true });
  };
  const cards = cardsOf(await start().talk.step(user("Go")));
  expect(cards.map(({ subject, state, output }) => [subject, state, output])).toEqual([
    ["lost", "running", ""],
    ["found", "running", ""],
    ["found", "done", "x"],
    ["lost", "failed", "Cursor read did not complete: missing completion"],
  ]);
  expect(cards.map(({ id }) => cards.findIndex((card) => card.id === id))).toEqual([0, 1, 1, 0]);
});

test("an abort stops the command, and the next turn is warned", async () => {
  const { project, talk } = start();
  talk.onEvent = async ({ card }, abort) => {
    if (card?.state !== "running") return;
    await expect.poll(() => existsSync(join(project.folder, "pid")) && project.read("pid")).toMatch(/\d\n/);
    abort();
  };
  const reply = await talk.step(user("OWN shell sh -c 'echo $$ > pid; exec sleep 600'"));
  expect(reply.reason).toBe("aborted");
  expect(endedCards(reply)).toMatchObject([{ output: "Cursor shell did not complete: aborted" }]);
  await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
  await talk.step(user("Next"));
  expect(standIn.requests[1].prompt).toContain("before you do anything a second time");
});

test.each([
  ["a dropped connection", (run) => run.drop()],
  ["an overflow", (run) => run.fail("invalid_argument", "prompt is too long")],
])("%s after a change is final", async (_, fail) => {
  const { project, talk } = start();
  standIn.script = async (run) => {
    run.own.begin("read", { path: "slow" });
    await run.own.shell("echo 1 >> log");
    await run.checkpoint();
    fail(run);
  };
  const reply = await talk.step(user("Go"));
  expect(reply.error).toMatchObject({ code: "work-interrupted", retryable: false });
  expect(endedCards(reply).at(-1).output).toBe("Cursor read did not complete: run failed");
  expect([project.read("log"), standIn.requests.length]).toEqual(["1\n", 1]);
});

test("a failure after mere reading may be retried", async () => {
  const reply = await start().talk.step(user("OWN read missing.md\nFAIL unavailable"));
  expect(endedCards(reply)).toMatchObject([{ state: "failed", output: "It failed, and Cursor gave no reason." }]);
  expect(reply.error).toMatchObject({ code: "service-failed", retryable: true });
});

test("a host's tool runs in the same run, which is not started anew if it dies after a change", async () => {
  const { project, talk } = start();
  const first = await talk.step(user("OWN shell echo 1 >> log\nCALL read {}\nTEXT .\nCALL write {}"));
  expect(cardsOf(first).map(({ kind }) => kind)).toEqual(["shell", "shell"]);
  const second = await talk.step(result(first.calls[0], "content"));
  expect(second.text).toBe("[read returned: content].");
  process.kill(world.engines().at(-1), "SIGKILL");
  await expect.poll(() => world.logText()).toContain("killed by SIGKILL");
  expect((await talk.step(result(second.calls[0], "ok"))).error.code).toBe("work-interrupted");
  expect([project.read("log"), standIn.requests.length]).toEqual(["1\n", 1]);
});

test("a card is capped, and holds no key or control code", async () => {
  const secrets = [KEY, "ghp_0123456789abcdefghijABCDEFGHIJ", "hunter2"];
  standIn.script = ({ own }) => {
    const args = [
      { key: "password", value: secrets[2] },
      { key: "note", value: `\u001b[31m${secrets[0]}` },
    ];
    const text = `\u001b]0;title\u0007${secrets[1]} ${"x".repeat(1_000_000)} the end`;
    own.report("mcp", { provider: "p", toolName: "t\u001b[2J", args }, { success: { content: [{ text: { text } }] } });
    own.report("reflect", { text }, {});
    own.report("edit", { path: "big" }, { success: { diff: `@@ -0,0 +1,99999 @@\n${"+line\n".repeat(99_999)}` } });
  };
  const cards = endedCards(await start().talk.step(user("Go")));
  expect(cards.map(({ kind }) => kind)).toEqual(["mcp", "edit", "other"]);
  const shown = JSON.stringify(cards);
  for (const unwanted of [...secrets, "u001b", "u0007"]) expect(shown).not.toContain(unwanted);
  expect(shown.length).toBeLessThan(45_000);
  expect(cards[0].output).toMatch(/characters left out.*the end$/s);
  expect(parsePatch(cards[1].diff)[0].hunks[0].lines.at(-1)).toContain("left out");
});

test("megabytes of output are cut to both ends, with no half of a key at either cut", () => {
  const keys = `${KEY} `.repeat(100_000);
  const stdout = `first ${keys}${"QUJD".repeat(2_000_000)} ${"sk-".repeat(20_000)} ${keys}last`;
  const redactor = new Redactor();
  redactor.add(KEY);
  for (const padding of ["", "abcde"]) {
    const result = { stdout: padding + stdout + padding };
    const { output } = toCard({ id: "1", tool: "shell", state: "done", args: { command: "dump" }, result }, redactor);
    expect(output).toMatch(/^\w*first .*characters left out.* last\w*$/s);
    expect(output).not.toMatch(/made|0001/);
  }
});

test("it also works with the SDK's own login", async () => {
  expect((await runCommand(world, ["login", "--key"], { input: KEY })).code).toBe(0);
  const { talk } = start({}, open({ env: { CURSOR_API_KEY: "" } }));
  standIn.script = ({ own }) => own.report("fetch", { url: "https://c.test" }, { success: {} });
  for (const text of ["Go", "Again"])
    expect(cardsOf(await talk.step(user(text)))).toMatchObject([{ kind: "web-fetch" }]);
  expect(standIn.requests[1].history).not.toEqual([]);
});

test("where the sandbox is wanted and missing, nothing runs", async () => {
  const sandboxed = open({ settings: { sandbox: true }, env: { CURSOR_SDK_SANDBOX_BINARY: "/bin/false" } });
  const { project, talk } = start({}, sandboxed);
  expect((await talk.step(user("OWN shell touch made"))).error).toMatchObject({ code: "sandbox-unavailable" });
  expect([project.status(), standIn.requests]).toEqual([[], []]);
});

test("the setting alone gives a library's caller no tools of Cursor's, and they need a folder", async () => {
  const { project, talk } = start({}, open({ settings: { tools: "cursor" } }));
  talk.request.cursorTools = undefined;
  await talk.step(user("NATIVE shell touch made"));
  expect(project.status()).toEqual([]);
  Object.assign(talk.request, { cursorTools: "agent", workspace: join(project.folder, "README.md") });
  expect((await talk.step(user("Go"))).error.code).toBe("invalid-request");
});
