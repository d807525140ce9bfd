// Cursor's own tools, on the fake CLI.
import { expect, test } from "vitest";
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
  const { world, cli, project, talk } = await start({ sandbox: true });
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
    config: { permissions },
    flags: { sandbox: "enabled" },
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
