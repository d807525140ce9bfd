import { spawn } from "node:child_process";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { finish } from "../support/command.ts";

export function runHarness(name, args, options) {
  const child = spawn(join(import.meta.dirname, "node_modules", ".bin", name), args, options);
  onTestFinished(() => void child.kill());
  return finish(child);
}

/** Plays these scripts, one for each run. */
export const inTurn =
  (...scripts) =>
  (run) =>
    scripts.shift()(run);
