// Deletes stored state that is too old, and conversations beyond a limit of size. It never deletes a task's unapplied work.
import { existsSync, readdirSync, type Stats, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { z } from "zod";
import { attempt, namesIn, OWNER_ONLY, removeIfPossible } from "../system/files.ts";
import { type Paths, sessionTotalsFolder } from "../system/paths.ts";
import { readStored, type StoredFormat, writeStored } from "./files.ts";
import { hasLostSessionFile } from "./labels.ts";
import { isScratchInUse } from "./owners.ts";
import { inspect, take } from "./record-file.ts";
import { isForgotten, removeAgentFolder } from "./record-store.ts";
import { holdsWork, TASK_FORMAT, taskFileIn } from "./task-file.ts";

const MINUTE_MS = 60 * 1000;
const HOUR_MS = 60 * MINUTE_MS;
const LEDGER_AGE_MS = 401 * 24 * HOUR_MS;
const LIMITS = { ageMs: 30 * 24 * HOUR_MS, bytes: 1024 ** 3 };
/** Pruning shares its thread with the host, so it works in slices this long. */
const SLICE_MS = 2;
/** How long it goes on once the process wants to exit. A user of short commands alone must get through it too. */
const GRACE_MS = 100;

const sizeSchema = z.tuple([z.number(), z.number()]);
const progressSchema = z.object({ measured: z.record(z.string(), sizeSchema) });
type Size = [bytes: number, usedAt: number];
/** What a pass that was cut short had measured, by `<key>/<agent id>`. */
const PROGRESS: StoredFormat<z.output<typeof progressSchema>> = {
  version: 1,
  parse: (json) => progressSchema.safeParse(json).data,
};

const progressFile = (paths: Paths): string => `${paths.conversations}.pruning.json`;

/** Prunes unless some process did so within the hour, since it has to look at every file. */
export async function pruneIfDue(paths: Paths, signal?: AbortSignal): Promise<void> {
  const stamp = `${paths.conversations}.pruned`;
  // A stamp from the future was made while the clock was wrong.
  const age = Math.abs(Date.now() - (attempt(() => statSync(stamp).mtimeMs) ?? 0));
  if (age < HOUR_MS && !existsSync(progressFile(paths))) return;
  attempt(() => writeFileSync(stamp, "", { mode: OWNER_ONLY }));
  await prune(paths, LIMITS, signal);
}

/** Soon after `signal` fires, it notes how far it got and stops. The next call goes on from there. */
export async function prune(paths: Paths, limits = LIMITS, signal?: AbortSignal): Promise<void> {
  const measured = new Map(Object.entries(readStored(progressFile(paths), PROGRESS).value?.measured ?? {}));
  removeIfPossible(progressFile(paths));
  let [sliceStart, graceLeft] = [performance.now(), GRACE_MS];
  for (const _ of work(paths, limits, measured)) {
    const spent = performance.now() - sliceStart;
    if (spent < SLICE_MS) continue;
    if (signal?.aborted) graceLeft -= spent;
    if (graceLeft <= 0) {
      attempt(() => writeStored(progressFile(paths), PROGRESS, { measured: Object.fromEntries(measured) }));
      return;
    }
    await yieldToOthers();
    sliceStart = performance.now();
  }
}

/** Yields after each small piece of work. */
function* work(paths: Paths, limits: typeof LIMITS, measured: Map<string, Size>): Generator<void> {
  removeDeadScratch(paths);
  yield* removeOlder(paths.catalogs, limits.ageMs);
  yield* removeTasks(paths, limits.ageMs);
  yield* removeOlder(paths.usage, LEDGER_AGE_MS);
  const measuredKeys = new Set([...measured.keys()].map((name) => name.split("/")[0]));
  for (const key of namesIn(paths.conversations).filter((each) => !measuredKeys.has(each))) {
    for (const id of namesIn(join(paths.conversations, key))) {
      measured.set(`${key}/${id}`, yield* measure(join(paths.conversations, key, id)));
    }
  }
  yield* removeAgents(paths.conversations, limits, measured);
  yield* removeOlder(sessionTotalsFolder(paths.usage), LEDGER_AGE_MS);
}

export function removeDeadScratch(paths: Paths): void {
  for (const name of namesIn(paths.scratch)) {
    if (!isScratchInUse(paths, name)) removeIfPossible(join(paths.scratch, name));
  }
}

/** The handles of the tasks that are old enough to be pruned, and stay for the work that they hold. */
export function listOldWork(paths: Paths): string[] {
  return namesIn(paths.delegations).filter((handle) => {
    const home = join(paths.delegations, handle);
    return isOlder(home, LIMITS.ageMs) && mayHoldWork(home);
  });
}

function* removeTasks({ delegations }: Paths, ageMs: number): Generator<void> {
  for (const home of namesIn(delegations).map((handle) => join(delegations, handle))) {
    const file = taskFileIn(home);
    const found = file.find();
    if (isOlder(home, ageMs) && !mayHoldWork(home) && (!found || file.claim(found))) removeIfPossible(home);
    yield;
  }
}

/** A task whose record is damaged, or is a later release's, may hold work too. */
function mayHoldWork(home: string): boolean {
  const found = taskFileIn(home).find();
  if (!found) return false;
  const { value } = readStored(found.path, TASK_FORMAT);
  return !value || holdsWork(home, value);
}

/** Keeps the agents that were used last, for as long as they fit. One that is claimed is never deleted. */
function* removeAgents(root: string, limits: typeof LIMITS, measured: Map<string, Size>): Generator<void> {
  let total = 0;
  for (const [name, [bytes, usedAt]] of [...measured].sort(([, a], [, b]) => b[1] - a[1])) {
    const home = join(root, name);
    // pi writes a session's file only after the first reply, and pruning follows that reply at once.
    const isDeleted = isForgotten(home) || (Date.now() - usedAt > MINUTE_MS && hasLostSessionFile(home));
    const isUnwanted = isDeleted || Date.now() - usedAt > limits.ageMs || total + bytes > limits.bytes;
    if (!isUnwanted) {
      total += bytes;
      yield;
      continue;
    }
    // It may have been used since it was measured, and each use changes its folder.
    const isUnchanged = (statOf(home)?.mtimeMs ?? 0) <= usedAt;
    if (isUnchanged && take(home)) {
      removeAgentFolder(home);
      measured.delete(name);
    } else total += bytes;
    yield;
  }
}

function* measure(home: string): Generator<void, Size> {
  let [bytes, usedAt] = [0, 0];
  for (const name of ["", ...(attempt(() => readdirSync(home, { recursive: true, encoding: "utf8" })) ?? [])]) {
    const stats = statOf(join(home, name));
    // Forks share files by hard links.
    if (stats?.isFile()) bytes += stats.size / stats.nlink;
    usedAt = Math.max(usedAt, stats?.mtimeMs ?? Date.now());
    yield;
  }
  // A folder with no record is left over from a crash, unless it is being made just now.
  if (Date.now() - usedAt <= HOUR_MS || inspect(home).state !== "missing") return [bytes, usedAt];
  removeAgentFolder(home);
  return [0, usedAt];
}

function* removeOlder(folder: string, ageMs: number): Generator<void> {
  for (const path of namesIn(folder).map((name) => join(folder, name))) {
    if (isOlder(path, ageMs)) removeIfPossible(path);
    yield;
  }
}

function isOlder(path: string, ageMs: number): boolean {
  return Date.now() - (statOf(path)?.mtimeMs ?? Date.now()) > ageMs;
}

function statOf(path: string): Stats | undefined {
  return attempt(() => statSync(path));
}
