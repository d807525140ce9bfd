import { join } from "node:path";
import { expect, test } from "vitest";
import { documented, TOKEN, useServer } from "../http/server.ts";
import { PNG, ruleOf, writeFiles } from "../support/world.ts";
import { inTurn, runHarness } from "./support.ts";

const server = useServer();

const OFFLINE = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1", DISABLE_TELEMETRY: "1" };

function setUp() {
  const { world, url } = server;
  writeFiles(world.home, { ".claude/settings.json": documented("claude-code", "json", url) });
  const project = world.project({
    "a.txt": "old\n",
    "CLAUDE.md": "Speak Dutch.\n",
    "dot.png": Buffer.from(PNG, "base64"),
  });
  const env = { ...world.env, ...OFFLINE, ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: TOKEN };
  const allowed = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read,Edit,Agent"];
  const claude = (...args) => runHarness("claude", ["-p", ...args, ...allowed], { cwd: project.folder, env });
  return { project, claude };
}

test("edits files and runs commands in one run, and a follow-up sends only the new message", async () => {
  const { project, claude } = setUp();
  const file = join(project.folder, "a.txt");
  async function task(run) {
    run.thinking("Let me see.");
    run.text("Looking.");
    await run.callTools([
      { name: "Read", args: { file_path: file } },
      { name: "Read", args: { file_path: join(project.folder, "dot.png") } },
    ]);
    await run.callTool("Edit", { file_path: file, old_string: "old", new_string: "new" });
    await run.callTool("Bash", { command: "echo once >> log.txt" });
    run.text("All done.");
  }
  server.play(inTurn(task, (run) => run.text("Still here.")));

  expect(await claude("Change a.txt")).toMatchObject({ code: 0, stdout: "All done.\n" });
  expect([project.read("a.txt"), project.read("log.txt")]).toEqual(["new\n", "once\n"]);
  expect(await claude("And now?", "--continue")).toMatchObject({ code: 0, stdout: "Still here.\n" });

  const [first, followUp] = server.runs();
  expect(first.prompt).toMatch(/Speak Dutch.*Change a\.txt/s);
  expect(ruleOf(first)).toContain(`The project's folder is ${project.folder}.`);
  expect(ruleOf(first)).not.toContain("billing-header");
  expect(first.toolCalls[0].result.text).toContain("old");
  expect(first.toolCalls[1].result.images).toHaveLength(1);
  expect(followUp).toMatchObject({ prompt: "And now?", conversationId: first.conversationId });
  expect(server.actions()).toEqual(["start", "continue", "continue", "continue", "follow-up"]);
});

test("the reminders that it adds in a long turn reach the model, and cost no new run", async () => {
  const { claude } = setUp();
  async function task(run) {
    for (let step = 0; step < 12; step++) await run.callTool("Bash", { command: `echo ${step}` });
    run.text("All done.");
  }
  server.play(inTurn(task, (run) => run.text("Still here.")));
  expect(await claude("Work")).toMatchObject({ code: 0, stdout: "All done.\n" });
  expect(await claude("And now?", "--continue")).toMatchObject({ code: 0, stdout: "Still here.\n" });

  const results = server.runs()[0].toolCalls.map(({ result }) => result.text);
  expect(results.join()).toContain("<system-reminder>");
  expect(server.actions()).toEqual(["start", ...Array(12).fill("continue"), "follow-up"]);
});

test("a tool that its search loads can be called in the same turn", async () => {
  const { claude } = setUp();
  server.play(
    inTurn(
      (run) => run.callTool("ToolSearch", { query: "select:CronList" }),
      async (run) => run.text((await run.callTool("CronList")).text),
    ),
  );
  expect(await claude("List the jobs")).toMatchObject({ code: 0, stdout: expect.stringMatching(/no scheduled jobs/i) });
  expect(server.actions()).toEqual(["start", "catch-up", "continue"]);
});

test("a failure is a failure, with its cause", async () => {
  const { claude } = setUp();
  server.play((run) => run.fail("resource_exhausted", "usage limit reached"));
  expect(await claude("Hi")).toMatchObject({ code: 1, stdout: expect.stringContaining("quota is used up") });
  expect(server.runs()).toHaveLength(1);
});
