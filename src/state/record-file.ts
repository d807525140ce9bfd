// The stored forms of an agent's record and of its checkpoints.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Checkpoint, ConversationRecord } from "../contract/records.ts";
import { attempt, OWNER_ONLY, writeAnew } from "../system/files.ts";
import { ClaimableFile } from "./claims.ts";
import { parseStored, readStored, type StoredFormat, toStoredText } from "./files.ts";

const count = z.int().nonnegative();
const flag = z.boolean().optional();
const strings = z.array(z.string());
const name = z.string().optional();
const reply = z.object({
  calls: strings,
  abandoned: strings,
  texts: strings,
  lengths: z.array(count).optional(),
  aborted: flag,
  paused: flag,
});
const marks = z.array(
  z.discriminatedUnion("role", [
    z.object({ role: z.literal("user"), parts: strings }),
    z.object({ role: z.literal("tool"), callId: z.string(), digest: z.string() }),
    reply.extend({ role: z.literal("assistant") }),
  ]),
);
const record = z
  .object({
    seen: count,
    digest: z.string(),
    kept: count,
    rebuilding: flag,
    binding: name,
    reply: reply.optional(),
    checkpoint: name,
    unfinished: z.object({ marks, project: z.string() }).optional(),
    rewinding: flag,
    changedThings: flag,
  })
  .refine(({ kept, seen }) => kept <= seen);
const checkpoint = z.object({ id: z.string(), parent: name, marks, reply, project: z.string(), binding: name });

const RECORD: StoredFormat<ConversationRecord> = { version: 1, parse: (json) => record.safeParse(json).data };
const CHECKPOINT: StoredFormat<Checkpoint> = { version: 1, parse: (json) => checkpoint.safeParse(json).data };

export const recordFileIn = (home: string): ClaimableFile => new ClaimableFile(home, "record");
const checkpointsIn = (home: string): string => join(home, "checkpoints.jsonl");

export type RecordFile =
  /** A `held` record is in use by a running process. A `newer` one is a later release's, and is left alone. */
  | { state: "missing" | "held" | "newer" }
  /** `record` is absent if the file is damaged. */
  | { state: "free"; record?: ConversationRecord };

/** It throws if the file system refuses. */
export function writeRecord(path: string, value: ConversationRecord): void {
  writeAnew(path, toStoredText(RECORD, value));
}

export function inspect(home: string): RecordFile {
  const found = recordFileIn(home).find();
  if (!found) return { state: "missing" };
  return found.state === "held" ? { state: "held" } : read(found.path);
}

/** Claims a free record, and returns it as it stands once claimed. */
export function take(home: string): { record?: ConversationRecord } | undefined {
  const file = recordFileIn(home);
  const found = file.find();
  if (!found || found.state === "held" || read(found.path).state !== "free" || !file.claim(found)) return undefined;
  const claimed = read(file.heldPath);
  if (claimed.state === "free") return claimed;
  file.release();
  return undefined;
}

/** Lines that cannot be read are left out. That only makes the checkpoints after them unreachable. */
export function readCheckpoints(home: string): Checkpoint[] {
  const lines = attempt(() => readFileSync(checkpointsIn(home), "utf8"))?.split("\n") ?? [];
  return lines.flatMap((line) => (line && parseStored(line, CHECKPOINT).value) || []);
}

/** Each line starts with a line feed, so that a line cut short by a crash does not spoil the next one. */
export function appendCheckpoints(home: string, checkpoints: Checkpoint[]): void {
  const lines = checkpoints.map((each) => `\n${toStoredText(CHECKPOINT, each)}`);
  attempt(() => appendFileSync(checkpointsIn(home), lines.join(""), { mode: OWNER_ONLY }));
}

function read(path: string): RecordFile {
  const { state, value } = readStored(path, RECORD);
  return state === "newer" ? { state } : { state: "free", record: value };
}
