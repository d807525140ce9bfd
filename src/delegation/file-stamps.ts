// Tells changed files outside git, by their size and times.
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import type { ChangedFile } from "./contract.ts";

const MAX_ENTRIES = 50_000;
const PASSED_OVER = new Set([".git", "node_modules"]);

type Stamps = Map<string, string>;

/** Undefined for a folder that is too large to look through. */
export async function stampFiles(root: string): Promise<Stamps | undefined> {
  const stamps: Stamps = new Map();
  const folders = [""];
  for (const folder of folders) {
    const names = await readdir(join(root, folder)).catch(() => []);
    if (stamps.size + folders.length + names.length > MAX_ENTRIES) return undefined;
    const look = async (path: string): Promise<void> => {
      const stats = await lstat(join(root, path)).catch(() => undefined);
      if (stats?.isDirectory()) folders.push(path);
      else if (stats) stamps.set(path, [stats.size, stats.mtimeMs, stats.mode, stats.ino].join());
    };
    await Promise.all(names.filter((name) => !PASSED_OVER.has(name)).map((name) => look(join(folder, name))));
  }
  return stamps;
}

export function compareStamps(before: Stamps, after: Stamps): ChangedFile[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .sort()
    .map((path) => ({ path, status: !before.has(path) ? "added" : after.has(path) ? "modified" : "deleted" }));
}
