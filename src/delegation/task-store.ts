// A folder per task, named by its handle.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { z } from "zod";
import { BridgeError, messageOf } from "../contract/errors.ts";
import { ClaimableFile } from "../state/claims.ts";
import { namesIn, readJson, writeInPrivateFolder } from "../system/files.ts";
import { MODES } from "./contract.ts";

const VERSION = 1;
const HANDLE = /^task-[0-9a-f]{10}$/;
const START_ANEW = "Leave the handle out to start a new task.";

const treeId = z.string().regex(/^[0-9a-f]+$/);
/** The patch leads from the git tree `base` to `result`. */
const isolationSchema = z.object({ root: z.string(), base: treeId.optional(), result: treeId.optional() });
const recordSchema = z.object({
  folder: z.string(),
  mode: z.enum(MODES),
  model: z.string().optional(),
  isolation: isolationSchema.optional(),
  turns: z.array(z.object({ task: z.string(), report: z.string(), completed: z.boolean() })),
});

export type Isolation = z.infer<typeof isolationSchema>;
export type TaskRecord = z.infer<typeof recordSchema>;

const taskFileIn = (home: string): ClaimableFile => new ClaimableFile(home, "task");

export class HeldTask {
  readonly handle: string;
  readonly home: string;
  readonly record: TaskRecord;

  constructor(store: string, handle: string, record: TaskRecord) {
    this.handle = handle;
    this.home = join(store, handle);
    this.record = record;
  }

  save(): void {
    try {
      writeInPrivateFolder(taskFileIn(this.home).heldPath, JSON.stringify({ version: VERSION, ...this.record }));
    } catch (error) {
      throw new BridgeError("state-unwritable", messageOf(error), { cause: error });
    }
  }

  release(): void {
    taskFileIn(this.home).release();
  }
}

export function createTask(store: string, record: TaskRecord): HeldTask {
  const task = new HeldTask(store, `task-${randomBytes(5).toString("hex")}`, record);
  task.save();
  return task;
}

export function holdTask(store: string, handle: string): HeldTask {
  const home = join(store, handle);
  const file = taskFileIn(home);
  const found = HANDLE.test(handle) ? file.find() : undefined;
  if (!found) throw refusal(`there is no task "${handle}"; one is kept for 30 days after its last use`, START_ANEW);
  if (!file.claim(found)) throw refusal(`${handle} is still running`, "Wait for it to end.");

  const json = readJson(file.heldPath);
  const version = z.object({ version: z.number() }).safeParse(json).data?.version ?? 0;
  const record = version === VERSION ? recordSchema.safeParse(json).data : undefined;
  if (record) return new HeldTask(store, handle, record);
  file.release();
  if (version > VERSION) throw refusal(`${handle} is from a later release of anycursor`, "Update anycursor.");
  throw refusal(`the record of ${handle} in ${home} is damaged`, START_ANEW);
}

/** The handles of the tasks whose process died while it held them. */
export function abandonedIn(store: string): string[] {
  return namesIn(store).filter((handle) => taskFileIn(join(store, handle)).find()?.state === "abandoned");
}

export function refusal(problem: string, remedy: string): BridgeError {
  return new BridgeError("invalid-request", problem, { remedy });
}
