import { spawn } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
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

export const LARGE_MCP_SERVER = {
  command: process.execPath,
  args: [join(import.meta.dirname, "..", "support", "large-mcp-server.ts")],
};

/** For the run that goes on after a call with this result, and a search that has loaded `report_7`. */
export function expectOnlyLoadedTool({ wire, view }, result) {
  const count = (text) => view.text.split(text).length - 1;
  expect(["Reports on topic7 ", "The year of topic7.", "topic8", result].map(count)).toEqual([1, 1, 0, 1]);
  expect(wire.prompt).not.toContain(result);
}
