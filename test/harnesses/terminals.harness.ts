// What only the terminal UIs of Claude Code and Codex do: plan mode, Esc, and the sign that the model is at work.
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI } from "../support/command.ts";
import { expectNoReadSentAgain, READ_FILES, readAndSpeak } from "../support/interrupted-reads.ts";
import { openTerminal } from "../support/terminal.ts";
import { writeFiles } from "../support/world.ts";
import { CODEX_OFFLINE, userForTest } from "./launch-support.ts";
import { inTurn } from "./support.ts";

const ENTER = "\r";
const ESCAPE = "\u001b";

/** Launches a client with its first message. Requests without tools, such as for a title, are no part of `scripts`. */
function open({ world, project, env }, id, args, scripts) {
  writeFiles(project.folder, READ_FILES);
  const next = inTurn(...scripts);
  world.standIn.script = (run) => (run.tools.length > 0 ? next(run) : run.text('{"title":"A","name":"a"}'));
  const terminal = openTerminal(process.execPath, [CLI, "launch", id, "--", ...args], { cwd: project.folder, env });
  return { terminal, turns: () => world.standIn.requests.filter(({ tools }) => tools.length > 0) };
}

/** The model says a line and begins a call, which it completes once the screen shows that it is at work. */
async function writeLongCall(run, terminal, sign, [name, args]) {
  run.text("Now the long call.");
  const id = run.nameTool(name);
  await expect.poll(terminal.screen).toMatch(new RegExp(`Now the long call\\..*${sign}`, "s"));
  await run.callTool(name, args, { id });
}

async function interruptAndGoOn({ terminal, turns }, interrupted) {
  await terminal.shows("Half of it");
  terminal.type(ESCAPE);
  await terminal.shows(interrupted);
  terminal.type("\u001b[200~Go another way\u001b[201~");
  await terminal.shows("Go another way");
  terminal.type(ENTER);
  await terminal.shows("Another way it is.");
  expectNoReadSentAgain(turns().at(-1));
}

const goOn = (run) => run.text("Another way it is.");

test("Claude Code sends nothing again for a tool that it loads, for leaving plan mode, or after Esc", async () => {
  const user = await userForTest();
  const { folder } = user.project;
  user.write({
    ".claude.json": { hasCompletedOnboarding: true, projects: { [folder]: { hasTrustDialogAccepted: true } } },
  });
  const read = (name) => ["Read", { file_path: join(folder, name) }];
  async function plan(run) {
    const [planFile] = /\/\S+\/plans\/\S+\.md/.exec(run.prompt);
    await writeLongCall(run, session.terminal, "\\n. \\S+…", ["Write", { file_path: planFile, content: "The steps" }]);
    await run.callTool(...read("README.md"));
    await run.callTool("ToolSearch", { query: "select:ExitPlanMode" });
  }
  async function build(run) {
    await run.callTool("ExitPlanMode", {});
    await readAndSpeak(run, read);
  }
  const session = open(user, "claude", ["--permission-mode", "plan", "Plan it"], [plan, build, goOn]);
  const { terminal, turns } = session;
  await terminal.shows("1. Yes");
  // The dialog ignores keys for a moment after it has opened, and nothing shows when that is over.
  await expect
    .poll(() => (terminal.screen().includes("1. Yes") && terminal.type(ENTER), turns()[1].toolCalls[0].result), {
      interval: 500,
    })
    .toBeDefined();
  await interruptAndGoOn(session, "Interrupted");

  const [, built, last] = turns();
  expect(built.wire.prompt).not.toMatch(/Plan it|A project\.|The steps/);
  expect([built.toolCalls[0].result.text, built.steers]).toEqual([expect.stringContaining("The steps"), []]);
  expect(last.view.text.split("A project.")).toHaveLength(2);
});

test("Codex shows that the model is writing a call, and sends nothing again after Esc", async () => {
  const user = await userForTest();
  user.write({
    ".codex/config.toml": `${CODEX_OFFLINE}[projects."${user.project.folder}"]\ntrust_level = "trusted"\n`,
  });
  async function work(run) {
    await writeLongCall(run, session.terminal, "Working", ["exec_command", { cmd: "true" }]);
    await readAndSpeak(run, (name) => ["exec_command", { cmd: `cat ${name}` }]);
  }
  const session = open(user, "codex", ["Read them"], [work, goOn]);
  await interruptAndGoOn(session, "interrupted");
});
