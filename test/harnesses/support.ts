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

/** About 50 kB: more than Cursor shows of one result, and less than a client cuts by itself. */
export const LARGE_FILE = Array.from({ length: 1000 }, (_, line) => `line ${line} 日本語🙂 ${"x".repeat(26)}\n`).join(
  "",
);
