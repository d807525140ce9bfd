import { expect, test } from "vitest";
import { BACKENDS } from "../../dist/backends/registry.js";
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
    return run.prompt.includes("<record-") ? run.text(run.prompt) : goodModel(run);
  };
  const results = [];
  const report = { add: ({ check, status }) => results.push(`${check} ${status}`), progress() {} };
  const target = { settings: DEFAULT_SETTINGS, env: world.env, access: { model: { window: 8000 } } };
  const checks = liveChecks(BACKENDS.cli.traits, { parkMs: 0, compaction: true });
  await runLiveChecks(checks, target, report, new AbortController().signal);
  expect(results.filter((line) => !line.endsWith(" ok"))).toEqual(["Own tools failed", "Compaction skipped"]);
  expect(results).toHaveLength(checks.length + 1);
});
