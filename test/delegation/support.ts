import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { filesUnder } from "../support/world.ts";

/** Runs a command line in a folder, with a git identity that the product does not get. */
export function shell(world, cwd, command) {
  const identity = { GIT_AUTHOR_NAME: "t", GIT_COMMITTER_NAME: "t", EMAIL: "t@example.test" };
  return execFileSync("sh", ["-ec", command], {
    cwd,
    env: { ...world.env, ...identity },
    encoding: "utf8",
    stdio: "pipe",
  });
}

/** Every byte in a folder, its `.git` included. */
export const contentsOf = (folder) =>
  Object.fromEntries(
    filesUnder(folder).map((path) => [path, createHash("sha1").update(readFileSync(path)).digest("hex")]),
  );

export const changesOf = ({ files }) => files.map(({ status, path }) => `${status} ${path}`);
export const handleIn = (text) => /task-[0-9a-f]+/.exec(text)[0];
export const patchIn = (text) => /\/\S+\.patch/.exec(text)[0];

let stalls = 0;

/** A task that writes `half.txt` and then hangs in a command. `reached` gives that command's process id. */
export function stallingTask(world) {
  const marker = join(world.root, `stalled-${++stalls}`);
  const read = () => (existsSync(marker) ? readFileSync(marker, "utf8") : "");
  return {
    task: `OWN shell sh -c 'echo half > half.txt; echo $$ > ${marker}; exec sleep 600'`,
    reached: async () => {
      await expect.poll(read).toMatch(/\d\n/);
      return Number(read());
    },
  };
}

/** A prompt that makes the other provider's model call the tool, once for each input. */
export const use = (...inputs) => inputs.map((input) => `USE cursor_delegate ${JSON.stringify(input)}`).join("\n");
