// Plan mode, through the library and the real SDK.
import { afterAll, beforeAll, expect, test } from "vitest";
import { isReadOnlyCommand } from "../../src/backends/shared/plan-mode.ts";
import { promptScript } from "../stand-in/index.ts";
import { chat, setUp, user } from "../support/bridge.ts";
import { ruleOf } from "../support/world.ts";

let world, standIn, bridge, close;
beforeAll(async () => ({ world, standIn, bridge } = await setUp({ finished: (end) => (close = end) })));
afterAll(() => close());

function startPlanning(script) {
  const project = world.project();
  standIn.requests.length = 0;
  standIn.script = script;
  return { project, talk: chat(bridge, { workspace: project.folder, sessionId: project.folder, cursorTools: "plan" }) };
}

const reportSubagent = (run, call) =>
  run.own.report("task", { description: "Help" }, { success: { steps: [{ call }] } });

test("the model cannot switch itself out, but the user can", async () => {
  const { project, talk } = startPlanning(async (run) => {
    if (await run.own.switchMode("agent")) await run.own.write("built.txt", "x");
  });
  expect((await talk.step(user("Build it"))).reason).toBe("stop");
  expect(project.status()).toEqual([]);
  expect(ruleOf(standIn.requests[0])).toContain("You are in plan mode");

  talk.request.cursorTools = "agent";
  expect((await talk.step(user("Now build it"))).reason).toBe("stop");
  expect(project.status()).toEqual(["?? built.txt"]);
  expect(standIn.requests[1].prompt).toMatch(/<system-reminder>.*plan mode.*Now build it$/s);
});

test.each([
  ["an edit", ({ own }) => own.write("README.md", "Changed"), "began to edit README.md"],
  ["an edit that leaves the plans folder", ({ own }) => own.write(".cursor/plans/../../a.md", "x"), "began to edit"],
  ["a command", ({ own }) => own.shell("sleep 1; touch made"), "began the command `sleep 1; touch made`"],
  ["a deletion", (run) => (run.own.begin("delete", { path: "README.md" }), run.ended), "began to delete README.md"],
  ["a subagent's edit", (run) => (run.own.beginInSubagent("edit", { path: "a.ts" }), run.ended), "began to edit a.ts"],
  [
    "an edit that shows only in a subagent's report",
    (run) => (reportSubagent(run, { edit: { args: { path: "b.ts" }, result: { success: {} } } }), run.ended),
    "began to edit b.ts",
  ],
])("%s stops the run, is reported, and is not tried again", async (_, script, words) => {
  const { project, talk } = startPlanning(script);
  const { error } = await talk.step(user("Plan it"));
  expect(error).toMatchObject({
    code: "work-interrupted",
    message: expect.stringContaining(`in plan mode, it ${words}`),
  });
  await standIn.requests[0].ended;
  expect([project.status(), standIn.requests.map(({ outcome }) => outcome)]).toEqual([[], ["client-closed"]]);
});

test("what Cursor refuses an exploring subagent does not cost the run", async () => {
  const { talk } = startPlanning((run) => {
    run.own.beginInSubagent("shell", { command: "npm test" }, { explores: true });
    reportSubagent(run, { shell: { args: { command: "npm test" }, result: { denied: { reason: "Read-only" } } } });
  });
  expect((await talk.step(user("Plan it"))).reason).toBe("stop");
});

test("reading, looking round in the shell and writing the plan go through", async () => {
  const { project, talk } = startPlanning(promptScript);
  const prompt =
    "OWN read README.md\nOWN shell git log --oneline | head -1\nOWN write .cursor/plans/tidy.plan.md Steps";
  expect((await talk.step(user(prompt))).reason).toBe("stop");
  expect(project.status()).toEqual(["?? .cursor/plans/tidy.plan.md"]);
});

test.each([
  "ls -la src/*.ts",
  'git -C "/my project" log -3 && echo "---" && git branch -a',
  "cd src && git --no-pager diff HEAD~1 -- . 2>/dev/null | wc -l",
  `rg -n 'a|b; rm $(x) > y' "two words"`,
  "find . -name '*.ts' | sort -r\npwd",
])("the command %j only reads", (command) => expect(isReadOnlyCommand(command)).toBe(true));

test.each([
  "echo x > file",
  "cat a >> b",
  "ls; rm -r src",
  "ls\nrm -r src",
  "ls & touch a",
  "echo $(touch a)",
  'echo "`touch a`"',
  "cat <(touch a)",
  "ls > /dev/null/../../tmp/a",
  "find . -name x '-delete'",
  "git checkout .",
  "git -C log checkout .",
  "git branch -D old",
  "git -c core.pager=x log",
  "git diff --output=a",
  "git grep -nOrm word",
  "sort -ro a b",
  "PAGER=x git log",
  "npm test",
  "ls 'unclosed",
])("the command %j may write", (command) => expect(isReadOnlyCommand(command)).toBe(false));
