// Hands Cursor a whole task. Every front loads this on first use.
import { realpathSync } from "node:fs";
import { messageOf, toBridgeError } from "../contract/errors.ts";
import { attempt, isFolder, removeIfPossible } from "../system/files.ts";
import { type Environment, findPaths } from "../system/paths.ts";
import { withoutControlCodes } from "../system/redact.ts";
import type { Front, Job, Outcome, Workplace } from "./contract.ts";
import { enterProject } from "./in-place.ts";
import { checkInput, type Input } from "./input.ts";
import { findRoot } from "./snapshots.ts";
import { abandonedIn, createTask, type HeldTask, holdTask, refusal, type TaskRecord } from "./task-store.ts";
import { failure, playTurn } from "./turn.ts";
import { Worktree } from "./worktree.ts";

/** Rejects if the task cannot start. Once it has started there is an outcome, also of a failure. */
export async function delegate(unchecked: unknown, front: Front): Promise<Outcome> {
  const input = checkInput(unchecked);
  const folder = checkFolder(front.folder);
  const store = findPaths(front.env).delegations;
  await salvageAbandoned(store, front.env);
  const task = input.handle
    ? holdTask(store, input.handle)
    : createTask(store, await newRecord(input, folder, front.env));
  try {
    const job = toJob(input, task, folder);
    await front.approve?.(job);
    const place = await enter(task, front);
    const ending = await playTurn(task, job, place, front);
    // The report and the changes are worth more than the record of the turn.
    attempt(() => task.save());
    const changes = await place.leave().catch((error: unknown) => failure(toBridgeError(error)));
    return { handle: task.handle, ...ending, ...changes };
  } catch (error) {
    if (!input.handle) removeIfPossible(task.home);
    throw error;
  } finally {
    task.release();
  }
}

function checkFolder(folder: string): string {
  if (isFolder(folder)) return realpathSync.native(folder);
  throw refusal(`${folder} is not a folder`, "Name the folder that Cursor is to work in.");
}

async function newRecord({ mode = "agent", isolate }: Input, folder: string, env: Environment): Promise<TaskRecord> {
  if (!isolate) return { folder, mode, turns: [] };
  const root = await findRoot(folder, env).catch((error: unknown) => {
    const problem = `isolation needs git and a repository, and ${folder} has none (${messageOf(error)})`;
    throw refusal(problem, "Run `git init` there, or go without isolation.");
  });
  return { folder, mode, isolation: { root }, turns: [] };
}

function toJob(input: Input, { handle, record }: HeldTask, folder: string): Job {
  // Permission is given for the folder in hand, and a handle must not lead out of it.
  if (record.folder !== folder) throw refusal(`${handle} belongs to ${record.folder}`, "Follow it up from there.");
  const isolate = record.isolation !== undefined;
  if (input.isolate && !isolate) {
    throw refusal(`${handle} works in the project itself`, "Follow it up without isolation, or start a new task.");
  }
  return { task: input.task, mode: input.mode ?? record.mode, model: input.model ?? record.model, isolate };
}

/** Names the handle and the patch at the start, since a caller that cancels may never see the outcome. */
function enter(task: HeldTask, front: Front): Promise<Workplace> {
  const { isolation } = task.record;
  const worktree = isolation && new Worktree(task, isolation, front.env);
  const where = worktree ? `; its changes will be in ${worktree.patch}` : "";
  front.progress(withoutControlCodes(`Cursor starts on ${task.handle}${where}`));
  return worktree ? worktree.enter() : enterProject(task, front.env);
}

async function salvageAbandoned(store: string, env: Environment): Promise<void> {
  for (const handle of abandonedIn(store)) {
    const task = attempt(() => holdTask(store, handle));
    const isolation = task?.record.isolation;
    // A copy that cannot be turned into a patch stays, and its own follow-up says why.
    if (isolation) await new Worktree(task, isolation, env).salvage().catch(() => {});
    task?.release();
  }
}
