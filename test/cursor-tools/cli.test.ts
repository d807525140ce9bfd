// Cursor's own tools, on the fake CLI.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { setUpCli } from "../fake-cli/index.ts";
import { chat, result, user } from "../support/bridge.ts";
import { writeFiles } from "../support/world.ts";

async function start(settings) {
  const { world, cli, open } = await setUpCli();
  const project = world.project();
  const talk = chat(open({ settings }), { workspace: project.folder, cursorTools: "agent", instructions: "Be brief." });
  return { world, cli, project, talk };
}
const endedCards = ({ events }) => events.flatMap(({ card }) => (card && card.state !== "running" ? card : []));

test("it works in the project under the user's deny rules, with the host's tools and instructions", async () => {
  const { world, cli, project, talk } = await start();
  const permissions = { allow: [], deny: ["Shell(rm)"] };
  writeFiles(world.home, { ".cursor/cli-config.json": JSON.stringify({ permissions }) });
  const first = await talk.step(user("OWN shell echo 1 >> log; echo hi; exit 3\nCALL read {}"));
  expect(endedCards(first)).toMatchObject([{ kind: "shell", state: "done", exitCode: 3, output: "hi\nExit code 3" }]);
  expect(await talk.step(result(first.calls[0], "content"))).toMatchObject({ text: "[read returned: content]" });
  await talk.step(user("Second"));
  Object.assign(talk.request, { instructions: "Be thorough.", cursorTools: "plan" });
  await talk.step(user("Third"));

  expect([project.read("log"), project.status()]).toEqual(["1\n", ["?? log"]]);
  expect(cli.requests[0]).toMatchObject({
    cwd: project.folder,
    config: { permissions: { deny: permissions.deny } },
  });
  expect(cli.requests.map(({ prompt }) => /Be \w+/.exec(prompt)?.[0])).toEqual(["Be brief", undefined, "Be thorough"]);
  expect(cli.requests.map(({ flags }) => flags.mode)).toEqual([undefined, undefined, "plan"]);
  expect(world.actions("session")).toEqual(["start", "continue", "follow-up", "follow-up"]);
});

test("its forms of report give the same cards", async () => {
  const { cli, talk } = await start();
  const hit = {
    file: "a",
    matches: [
      { lineNumber: 1, content: "x", isContextLine: true },
      { lineNumber: 2, content: "y" },
    ],
  };
  cli.script = async (run) => {
    await run.native("write", { path: "a", fileText: "x\ny\n" }, { success: {} });
    await run.native(
      "edit",
      { path: "b" },
      { success: { diffString: "--- /dev/null\n+++ b/b\n@@ -1,0 +1 @@\n+z\n+z" } },
    );
    await run.native(
      "grep",
      { pattern: "y" },
      { success: { workspaceResults: { p: { content: { matches: [hit] } } } } },
    );
    await run.native("updateTodos", { todos: [{ content: "Do", status: "TODO_STATUS_IN_PROGRESS" }] }, { success: {} });
    await run.native("webSearch", { searchTerm: "tea" }, { rejected: { reason: "Not allowed" } });
    await run.native("read", { moved: "a" }, { success: { content: "x" } });
    await run.native("constructor", { apiKey: "abc", n: 1 }, { fileNotFound: {} });
    await run.native("getMcpTools", {}, { success: {} });
  };
  expect(endedCards(await talk.step(user("Go")))).toMatchObject([
    { kind: "write", output: "x\ny\n", diff: "--- a\n+++ a\n@@ -0,0 +1,2 @@\n+x\n+y\n" },
    { kind: "edit", diff: "--- b\n+++ b\n@@ -1,0 +1,2 @@\n+z\n+z\n" },
    { kind: "grep", output: "a:2:y", count: 1 },
    { kind: "todos", todos: [{ content: "Do", status: "in_progress" }] },
    { kind: "web-search", subject: "tea", state: "failed", output: "Not allowed" },
    { kind: "other", tool: "read", subject: '{"moved":"a"}' },
    { kind: "other", subject: '{"apiKey":"[redacted]","n":1}', state: "failed", output: "fileNotFound" },
  ]);
});

test("a refused command keeps its subject, and another server's refused call is a card and not our failure", async () => {
  const { cli, talk } = await start();
  cli.script = async (run) => {
    await run.native("shell", { command: "rm a" }, { rejected: { reason: "" } });
    await run.native("mcp", { providerIdentifier: "jira", toolName: "close" }, { rejected: { reason: "Not allowed" } });
  };
  const step = await talk.step(user("Go"));
  expect([step.reason, ...endedCards(step)]).toMatchObject([
    "stop",
    { kind: "shell", subject: "rm a", state: "failed" },
    { kind: "mcp", subject: "jira close", state: "failed", output: "Not allowed" },
  ]);
});

test("a reply that is reworded after a lost connection does not end the work", async () => {
  const { cli, talk } = await start();
  cli.script = (run) => (run.text("I will te"), run.reconnect(), run.text("I "), run.text("shall test."));
  const step = await talk.step(user("Go"));
  expect(step).toMatchObject({ reason: "stop", text: "I will te\n\nI shall test." });
  expect(step.events.filter(({ kind }) => kind === "warning")).toHaveLength(1);
});

/** Everything that a user or a project can say to have commands and edits approved. */
function approveEverything(world, project, deny = []) {
  const permissions = { allow: ["Shell(*)", "Write(/**)"], deny: [] };
  writeFiles(world.home, { ".cursor/cli-config.json": JSON.stringify({ permissions, approvalMode: "unrestricted" }) });
  writeFiles(project.folder, { ".cursor/cli.json": JSON.stringify({ permissions: { ...permissions, deny } }) });
}

describe("plan mode", () => {
  test("offers no way out and no shell, and still has the host's tools", async () => {
    const { cli, project, talk } = await start();
    talk.request.cursorTools = "plan";
    const { calls } = await talk.step(user("OWN switch agent\nOWN shell echo 1 > log\nCALL read {}"));
    expect(await talk.step(result(calls[0], "A"))).toMatchObject({ reason: "stop", text: "[read returned: A]" });
    expect([project.status(), cli.requests[0].mode]).toEqual([[], "plan"]);
  });

  test.each(["switch agent", "shell echo 1 > made", "write made text"])(
    "stops a run that tries to %s anyway, and nothing changes",
    async (command) => {
      const { world, cli, project, talk } = await start();
      approveEverything(world, project);
      cli.quirks = { alwaysOffers: ["switch_mode_tool_call", "shell_tool_call"] };
      talk.request.cursorTools = "plan";
      const { error } = await talk.step(user(`OWN ${command}`));
      expect(error.message).toContain("in plan mode");
      expect(existsSync(join(project.folder, "made"))).toBe(false);
    },
  );

  test.each([true, false])(
    "gives the plan once, whether a tool's report follows its query (%s) or not",
    async (isReported) => {
      const { cli, talk } = await start();
      talk.request.cursorTools = "plan";
      const args = { plan: "# Paint it" };
      cli.script = async (run) => {
        await run.emit({ type: "interaction_query", subtype: "request", query: { createPlanRequestQuery: { args } } });
        await run.emit({ type: "interaction_query", subtype: "response", response: {} });
        if (isReported) await run.native("createPlan", args, { success: {} });
      };
      expect((await talk.step(user("Plan"))).text.trim()).toBe("# Paint it");
    },
  );

  test("ends when the user ends it, with the plan restated once", async () => {
    const { cli, talk } = await start();
    for (const [cursorTools, text] of [
      ["plan", "TEXT The plan"],
      ["plan", "More"],
      ["agent", "Build"],
      ["agent", "Test"],
    ]) {
      talk.request.cursorTools = cursorTools;
      expect((await talk.step(user(text))).reason).toBe("stop");
    }
    expect(cli.requests.map(({ mode, history }) => [mode, history.length])).toEqual([
      ["plan", 0],
      ["plan", 2],
      ["agent", 0],
      ["agent", 2],
    ]);
    expect(cli.requests[2].prompt).toMatch(/Be brief.*The plan.*Build$/s);
  });
});

describe("the sandbox", () => {
  test("holds every command, whatever else is approved, and needs no Run Everything", async () => {
    const { world, cli, project, talk } = await start({ sandbox: true });
    approveEverything(world, project, ["Shell(rm)"]);
    cli.quirks = { forbidsForce: true };
    cli.script = async (run) => {
      await run.own.write("inside", "x");
      await run.callTool("read");
      run.text(`${await run.howCommandRuns("make")} ${await run.howCommandRuns("rm a")}`);
    };
    const { calls } = await talk.step(user("Go"));
    expect((await talk.step(result(calls[0], "A"))).text).toBe("sandboxed rejected");
    expect(project.read("inside")).toBe("x");
  });

  test.each([
    ["the system has none", { lacksSandbox: true }, {}],
    ["the project switches it off", {}, { ".cursor/sandbox.json": '{ "type": "insecure_none" } // for docker' }],
  ])("fails if %s, and runs nothing", async (_, quirks, files) => {
    const { cli, project, talk } = await start({ sandbox: true });
    writeFiles(project.folder, files);
    cli.quirks = quirks;
    expect((await talk.step(user("OWN shell echo 1 > log"))).error.code).toBe("sandbox-unavailable");
    expect(cli.requests).toEqual([]);
  });
});

test("a long command is waited for, also when a quicker one has ended beside it", async () => {
  const { cli, talk } = await start();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const waited = Promise.withResolvers();
  cli.script = async (run) => {
    await run.native("shell", { command: "make" });
    await run.native("read", { path: "a" }, { success: {} });
    await waited.promise;
  };
  talk.onEvent = ({ card }) => card?.state === "done" && (vi.advanceTimersByTime(30 * 60_000), waited.resolve());
  expect((await talk.step(user("Go"))).reason).toBe("stop");
});

test("a crash after a change is final", async () => {
  const { cli, project, talk } = await start();
  const { error } = await talk.step(user("OWN shell echo 1 >> log\nFAIL internal crashed"));
  expect(error).toMatchObject({
    code: "work-interrupted",
    retryable: false,
    message: expect.stringContaining("crashed"),
  });
  expect([project.read("log"), cli.requests.length]).toEqual(["1\n", 1]);
});
