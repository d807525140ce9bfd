// A folder per task, named by its handle. One process at a time holds a task, and any process can read it.
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { BridgeError, ERRORS, type ErrorCode } from "../contract/errors.ts";
import { ClaimableFile } from "../state/claims.ts";
import { readStored, type Stored, type StoredFormat, writeStored, writingState } from "../state/files.ts";
import { attempt, namesIn } from "../system/files.ts";
import { type Environment, findPaths } from "../system/paths.ts";
import { type Ending, MODES } from "./contract.ts";

const HANDLE = /^task-[0-9a-f]{10}$/;
const START_ANEW = "Leave the handle out to start a new task.";
/** A record is renamed whenever it is claimed or released, so a reader can miss it. */
const READ_TRIES = 3;

const objectId = z.string().regex(/^[0-9a-f]+$/);
const versionSchema = z.object({ id: objectId, mode: z.number() });
export const changeSchema = z.object({
  path: z.string(),
  start: versionSchema.optional(),
  result: versionSchema.optional(),
});
const treesSchema = z.object({ base: objectId.optional(), result: objectId.optional() });

const isolationSchema = z.object({
  root: z.string(),
  scope: z.string().optional(),
  /** What the project lacks of Cursor's work, as of the last turn. */
  changes: z.array(changeSchema),
  kept: z.array(z.object({ folder: z.string(), items: z.array(z.string()) })),
  /** What `apply` writes. It is recorded before the first write, so that a second run can finish after a kill. */
  application: z.object({ writes: z.array(changeSchema), isDone: z.boolean() }).optional(),
  /** From version 1, until they have been turned into `changes`. */
  trees: treesSchema.optional(),
});

const cloudSchema = z.object({
  agentId: z.string(),
  repository: z.string(),
  ref: z.string(),
  opensPullRequest: z.boolean(),
  branch: z.string().optional(),
  pullRequest: z.string().optional(),
});

const count = z.number();
const turnSchema = z.object({
  task: z.string(),
  report: z.string(),
  startedAt: z.number().optional(),
  client: z.string().optional(),
  /** Set from just before Cursor hears of the turn. */
  wasSent: z.boolean().optional(),
  /** Absent while the turn is under way, and after its process has died. */
  status: z.enum(["completed", "failed", "cancelled"]).optional(),
  error: z.object({ code: z.custom<ErrorCode>((code) => typeof code === "string"), message: z.string() }).optional(),
  warnings: z.array(z.string()).optional(),
  usage: z
    .object({
      input: count,
      output: count,
      cacheRead: count,
      cacheWrite: count,
      reasoning: count,
      cost: count.optional(),
    })
    .optional(),
  /** Of a task that works in the project itself. */
  files: z.array(z.object({ path: z.string(), status: z.enum(["added", "modified", "deleted"]) })).optional(),
  /** Of a cloud task. */
  runId: z.string().optional(),
  pricedAs: z.object({ id: z.string(), params: z.array(z.object({ id: z.string(), value: z.string() })) }).optional(),
});

const recordSchema = z.object({
  folder: z.string(),
  mode: z.enum(MODES),
  model: z.string().optional(),
  isolation: isolationSchema.optional(),
  cloud: cloudSchema.optional(),
  turns: z.array(turnSchema),
});

export type Isolation = z.infer<typeof isolationSchema>;
export type CloudAgent = z.infer<typeof cloudSchema>;
export type Turn = z.infer<typeof turnSchema>;
export type TaskRecord = z.infer<typeof recordSchema>;

export function failure({ code, message }: BridgeError): Ending {
  return { status: "failed", error: { code, message } };
}

export function interruption(cause: string): Ending {
  return {
    status: "failed",
    error: { code: "work-interrupted", message: `${cause}. ${ERRORS["work-interrupted"].remedy}` },
  };
}

const firstSchema = recordSchema.pick({ folder: true, mode: true, model: true }).extend({
  isolation: treesSchema.extend({ root: z.string() }).optional(),
  turns: z.array(z.object({ task: z.string(), report: z.string(), completed: z.boolean() })),
});

function fromFirstVersion({ isolation, turns, ...record }: z.infer<typeof firstSchema>): TaskRecord {
  const { root = "", ...trees } = isolation ?? {};
  return {
    ...record,
    isolation: isolation && { root, trees, changes: [], kept: [] },
    turns: turns.map(({ completed, ...turn }) => ({
      ...turn,
      wasSent: true,
      ...(completed ? { status: "completed" } : interruption("It was stopped before its end")),
    })),
  };
}

const FORMAT: StoredFormat<TaskRecord> = {
  version: 2,
  parse: (json, version) =>
    (version === 1 ? firstSchema.transform(fromFirstVersion) : recordSchema).safeParse(json).data,
};

export interface Task {
  readonly handle: string;
  readonly home: string;
  readonly record: TaskRecord;
}

export interface ViewedTask extends Task {
  /** Whether a living process holds it. */
  isHeld: boolean;
}

const taskFileIn = (home: string): ClaimableFile => new ClaimableFile(home, "task");

export class HeldTask implements Task {
  readonly handle: string;
  readonly home: string;
  readonly record: TaskRecord;

  constructor({ handle, home, record }: Task) {
    this.handle = handle;
    this.home = home;
    this.record = record;
  }

  /** The turn in hand. */
  get turn(): Turn {
    const turn = this.record.turns.at(-1);
    if (!turn) throw new BridgeError("bug", `${this.handle} has no turn`);
    return turn;
  }

  save(): void {
    writingState(() => writeStored(taskFileIn(this.home).heldPath, FORMAT, this.record));
  }

  /** For when the work has been done, and its outcome is worth more to the caller than an error about the record. */
  saveIfPossible(): void {
    attempt(() => writeStored(taskFileIn(this.home).heldPath, FORMAT, this.record));
  }

  release(): void {
    taskFileIn(this.home).release();
  }
}

export class TaskStore {
  readonly #folder: string;

  constructor(env: Environment) {
    this.#folder = findPaths(env).delegations;
  }

  /** The task is on disk once it has been saved. */
  create(record: TaskRecord): HeldTask {
    const handle = `task-${randomBytes(5).toString("hex")}`;
    return new HeldTask({ handle, home: join(this.#folder, handle), record });
  }

  /** Throws if there is no such task, or if its record cannot be read. */
  view(handle: string): ViewedTask {
    const { stored, ...task } = this.#read(handle);
    return { ...task, record: this.#valueOf(handle, stored) };
  }

  /** Undefined if another process has it. */
  tryToHold(handle: string): HeldTask | undefined {
    const file = taskFileIn(this.view(handle).home);
    const found = file.find();
    if (!found || !file.claim(found)) return undefined;
    try {
      // Read again, since its last holder may have changed it a moment ago.
      return new HeldTask(this.view(handle));
    } catch (error) {
      file.release();
      throw error;
    }
  }

  hold(handle: string): HeldTask {
    const task = this.tryToHold(handle);
    if (task) return task;
    throw stillRunning(handle);
  }

  /** Every task that can be read. */
  list(): ViewedTask[] {
    return namesIn(this.#folder).flatMap((handle) => {
      const { stored, ...task } = this.#read(handle);
      return stored.value ? { ...task, record: stored.value } : [];
    });
  }

  /** The handles of the tasks whose process died while it held them. No record is read for this. */
  listAbandoned(): string[] {
    return namesIn(this.#folder).filter(
      (handle) => taskFileIn(join(this.#folder, handle)).find()?.state === "abandoned",
    );
  }

  #read(handle: string): Omit<ViewedTask, "record"> & { stored: Stored<TaskRecord> } {
    const home = join(this.#folder, handle);
    for (let tries = HANDLE.test(handle) ? READ_TRIES : 0; tries > 0; tries--) {
      const found = taskFileIn(home).find();
      const stored = found && readStored(found.path, FORMAT);
      if (!found || !stored || stored.state === "missing") continue;
      // Version 1 kept no times.
      for (const turn of stored.value?.turns ?? []) turn.startedAt ??= attempt(() => statSync(found.path).mtimeMs);
      return { handle, home, stored, isHeld: found.state === "held" };
    }
    return { handle, home, stored: { state: "missing" }, isHeld: false };
  }

  #valueOf(handle: string, { state, value }: Stored<TaskRecord>): TaskRecord {
    if (value) return value;
    if (state === "newer") throw refusal(`${handle} is from a later release of anycursor`, "Update anycursor.");
    if (state === "damaged")
      throw refusal(`the record of ${handle} in ${join(this.#folder, handle)} is damaged`, START_ANEW);
    const problem = `there is no task "${handle}"; one is kept for 30 days after its last use`;
    throw refusal(problem, "Run `anycursor tasks` to list this project's tasks.");
  }
}

/** Whether its last turn has no end yet. */
export function isOpen({ record }: Task): boolean {
  const turn = record.turns.at(-1);
  return turn !== undefined && turn.status === undefined;
}

export function stillRunning(handle: string): BridgeError {
  return refusal(`${handle} is still running`, `Wait for it with \`anycursor tasks wait ${handle}\`.`);
}

export function refusal(problem: string, remedy: string): BridgeError {
  return new BridgeError("invalid-request", problem, { remedy });
}
