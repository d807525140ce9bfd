// A folder per task, named by its handle. A process holds a task by renaming `task.json` to `task.<pid>.json`.
import { randomBytes } from "node:crypto";
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { BridgeError, messageOf } from "../core/errors.ts";
import { attempt, isRunning, makePrivateFolder, namesIn, writeAtomically } from "../system/files.ts";
import { MODES } from "./contract.ts";

const VERSION = 1;
const HANDLE = /^task-[0-9a-f]{10}$/;
const RECORD_NAME = /^task\.(?:(\d+)\.)?json$/;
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
      makePrivateFolder(this.home);
      writeAtomically(heldPath(this.home), JSON.stringify({ version: VERSION, ...this.record }));
    } catch (error) {
      throw new BridgeError("state-unwritable", messageOf(error), { cause: error });
    }
  }

  release(): void {
    attempt(() => renameSync(heldPath(this.home), join(this.home, "task.json")));
  }
}

export function createTask(store: string, record: TaskRecord): HeldTask {
  const task = new HeldTask(store, `task-${randomBytes(5).toString("hex")}`, record);
  task.save();
  return task;
}

export function holdTask(store: string, handle: string): HeldTask {
  const home = join(store, handle);
  const found = HANDLE.test(handle) ? findRecord(home) : undefined;
  if (!found) throw refusal(`there is no task "${handle}"; one is kept for 30 days after its last use`, START_ANEW);
  // Of several processes only one can rename the file, also when they take over from one that has died.
  const take = (): true => (renameSync(found.path, heldPath(home)), true);
  if (isRunning(found.holder) || !attempt(take)) throw refusal(`${handle} is still running`, "Wait for it to end.");

  const json = attempt((): unknown => JSON.parse(readFileSync(heldPath(home), "utf8")));
  const version = z.object({ version: z.number() }).safeParse(json).data?.version ?? 0;
  const record = version === VERSION ? recordSchema.safeParse(json).data : undefined;
  if (record) return new HeldTask(store, handle, record);
  renameSync(heldPath(home), found.path);
  if (version > VERSION) throw refusal(`${handle} is from a later release of anycursor`, "Update anycursor.");
  throw refusal(`the record of ${handle} in ${home} is damaged`, START_ANEW);
}

/** The handles of the tasks whose process died while it held them. */
export function abandonedIn(store: string): string[] {
  return namesIn(store).filter((handle) => {
    const holder = findRecord(join(store, handle))?.holder;
    return holder && !isRunning(holder);
  });
}

/** `holder` is 0 for a task that nobody holds. */
function findRecord(home: string): { path: string; holder: number } | undefined {
  const [match] = namesIn(home).flatMap((name) => [RECORD_NAME.exec(name)].filter((found) => found !== null));
  return match && { path: join(home, match[0]), holder: Number(match[1] ?? 0) };
}

function heldPath(home: string): string {
  return join(home, `task.${process.pid}.json`);
}

export function refusal(problem: string, remedy: string): BridgeError {
  return new BridgeError("invalid-request", problem, { remedy });
}
