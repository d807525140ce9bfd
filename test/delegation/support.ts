import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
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

/** The folders that a task has left in its home, other than its saved changes. A copy of the project would be one. */
export const leftoversIn = (home) =>
  readdirSync(home).filter((name) => name !== "objects" && lstatSync(join(home, name)).isDirectory());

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

/** Each file's permissions and bytes, and each link's target, by path. Git's own folders are left out. */
export function treeOf(root, folder = "") {
  const tree = {};
  for (const name of readdirSync(join(root, folder))) {
    const path = join(folder, name);
    const stats = lstatSync(join(root, path));
    if (stats.isSymbolicLink()) tree[path] = { link: readlinkSync(join(root, path)) };
    else if (stats.isFile()) tree[path] = { mode: stats.mode & 0o777, text: readFileSync(join(root, path), "latin1") };
    else if (name !== ".git") Object.assign(tree, treeOf(root, path));
  }
  return tree;
}

export const numbered = (count, end = "\n") =>
  Array.from({ length: count }, (_, index) => `${index + 1}${end}`).join("");

/** Git as Cursor's commands must call it, since the product gives them no identity. */
export const GIT = "git -c user.name=c -c user.email=c@example.test";

export const ledgerOf = (world) =>
  filesUnder(join(world.state, "usage"))
    .filter((path) => path.endsWith(".jsonl"))
    .flatMap((path) => readFileSync(path, "utf8").split("\n").filter(Boolean))
    .map((line) => JSON.parse(line));

export const textUnder = (folder) =>
  filesUnder(folder)
    .map((path) => readFileSync(path, "latin1"))
    .join("\n");
