import { statSync, writeFileSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { attempt, isRunning, namesIn, OWNER_ONLY, removeIfPossible } from "../system/files.ts";
import type { Paths } from "../system/paths.ts";
import { inspect, take } from "./record-file.ts";
import { removeAgentFolder } from "./record-store.ts";

const HOUR_MS = 60 * 60 * 1000;
const LEDGER_AGE_MS = 401 * 24 * HOUR_MS;
const LIMITS = { ageMs: 30 * 24 * HOUR_MS, bytes: 1024 ** 3 };

interface AgentFolder {
  home: string;
  bytes: number;
  usedAt: number;
}

/** Prunes unless some process did so within the hour, since it has to look at every file. */
export async function pruneIfDue(paths: Paths): Promise<void> {
  const stamp = `${paths.conversations}.pruned`;
  if (Date.now() - (attempt(() => statSync(stamp).mtimeMs) ?? 0) < HOUR_MS) return;
  attempt(() => writeFileSync(stamp, "", { mode: OWNER_ONLY }));
  await prune(paths);
}

/** Deletes dead processes' scratch folders, old lists, tasks and ledgers, and the agents that are too old or, oldest first, too many. */
export async function prune(paths: Paths, limits = LIMITS): Promise<void> {
  for (const name of namesIn(paths.scratch)) {
    if (!isRunning(Number.parseInt(name, 10))) removeIfPossible(join(paths.scratch, name));
  }
  removeOlder(paths.catalogs, limits.ageMs);
  removeOlder(paths.delegations, limits.ageMs);
  removeOlder(paths.usage, LEDGER_AGE_MS);
  const agents: AgentFolder[] = [];
  for (const key of namesIn(paths.conversations)) {
    for (const id of namesIn(join(paths.conversations, key)))
      agents.push(await measure(join(paths.conversations, key, id)));
  }
  let bytes = 0;
  for (const { home, usedAt, bytes: size } of agents.sort((a, b) => b.usedAt - a.usedAt)) {
    const age = Date.now() - usedAt;
    const unwanted = age > limits.ageMs || bytes + size > limits.bytes;
    // A folder with no record is left over from a crash, unless it is being made just now.
    const isOrphan = age > HOUR_MS && inspect(home).state === "missing";
    if (isOrphan || (unwanted && take(home))) removeAgentFolder(home);
    else bytes += size;
  }
}

function removeOlder(folder: string, ageMs: number): void {
  for (const path of namesIn(folder).map((name) => join(folder, name))) {
    if (attempt(() => Date.now() - statSync(path).mtimeMs > ageMs)) removeIfPossible(path);
  }
}

async function measure(home: string): Promise<AgentFolder> {
  const folder = { home, bytes: 0, usedAt: 0 };
  for (const name of ["", ...(await readdir(home, { recursive: true }).catch(() => []))]) {
    const stats = await stat(join(home, name)).catch(() => undefined);
    if (stats?.isFile()) folder.bytes += stats.size;
    folder.usedAt = Math.max(folder.usedAt, stats?.mtimeMs ?? Date.now());
  }
  return folder;
}
