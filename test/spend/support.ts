import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { findPaths } from "../../src/system/paths.ts";
import { runCommand } from "../support/command.ts";
import { writeFiles } from "../support/world.ts";

/** Costs ten cents on Composer. */
export const DIME = { input: 100_000, output: 20_000 };

export const call = (fields) => ({
  model: "composer-2.5",
  ...{ input: 100, output: 10, cacheRead: 0, cacheWrite: 0, reasoning: 0 },
  ...fields,
});

export const setBudget = ({ home }, budget, paidBudget) =>
  writeFiles(home, { ".config/anycursor/config.jsonc": JSON.stringify({ budget, paidBudget }) });

export const usageJson = async (world, ...args) =>
  JSON.parse((await runCommand(world, ["usage", "--json", ...args])).stdout);

/** A home folder without a stand-in, for tests that start no run. */
export function scratchHome() {
  const home = mkdtempSync(join(tmpdir(), "anycursor-"));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const env = { HOME: home, USERPROFILE: home };
  return { home, env, paths: findPaths(env) };
}
