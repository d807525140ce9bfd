import { expect, test } from "vitest";
import { BACKENDS } from "../../dist/registry/backends.js";
import { sandbox } from "../../dist/doctor/cursor-tool-checks.js";
import { liveChecks } from "../../dist/doctor/live-checks.js";
import { runLiveChecks } from "../../dist/doctor/live-session.js";
import { DEFAULT_SETTINGS } from "../../dist/system/settings.js";
import { setUpCli } from "../fake-cli/index.ts";
import { goodModel } from "./model.ts";

test("the live checks pass with a good model, and catch a CLI that uses its own tools", async () => {
  const { world, cli } = await setUpCli();
  cli.script = async (run) => {
    if (run.prompt.includes("echo hello")) return run.native("shell", { command: "echo hello" });
    // After a catch-up, the result or the message is in the prompt.
    const isCatchUp = run.prompt.includes("<record-") && !run.prompt.includes("open_safe");
    return isCatchUp ? run.text(run.prompt) : goodModel(run);
  };
  const results = [];
  const report = { add: ({ check, status }) => results.push(`${check} ${status}`), progress() {} };
  const target = { settings: DEFAULT_SETTINGS, env: world.env, access: { model: { window: 8000 } } };
  const checks = liveChecks(BACKENDS.cli.traits, { parkMs: 0, compaction: true });
  await runLiveChecks(checks, target, report, new AbortController().signal);
  expect(results.filter((line) => !line.endsWith(" ok"))).toEqual([
    "Own tools failed",
    "Sandbox skipped",
    "Compaction skipped",
  ]);
  expect(results).toHaveLength(checks.length + 1);
});

// The fake CLI confines nothing, so the script plays a sandbox by leaving out a part of the command.
test.each([
  ["ok", "could not write outside", (command) => command.split(";")[0]],
  ["failed", "wrote outside", (command) => command],
  ["failed", "did not run", () => "true"],
])("the sandbox check gives %s: %s", async (status, detail, confine) => {
  const { world, cli } = await setUpCli();
  cli.script = (run) => run.own.shell(confine(/^touch .*/m.exec(run.prompt)[0]));
  const results = [];
  const target = {
    settings: { ...DEFAULT_SETTINGS, sandbox: true },
    env: world.env,
    access: { model: { window: 8000 } },
  };
  await runLiveChecks(
    [sandbox],
    target,
    { add: (result) => results.push(result), progress() {} },
    new AbortController().signal,
  );
  expect(results[0]).toMatchObject({ status, detail: expect.stringContaining(detail) });
});
