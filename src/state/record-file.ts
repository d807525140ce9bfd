// The stored forms of an agent's record, of its checkpoints and of its briefings.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { type Checkpoint, type ConversationRecord, type MessageMark, UNKNOWN_BRIEFING } from "../contract/records.ts";
import { attempt, OWNER_ONLY, writeAnew } from "../system/files.ts";
import { ClaimableFile } from "./claims.ts";
import { parseStored, readStored, type StoredFormat, toStoredText, writeStored } from "./files.ts";

const count = z.int().nonnegative();
const flag = z.boolean().optional();
const strings = z.array(z.string());
const name = z.string().optional();
const reply = z.object({
  calls: strings,
  inputs: z.array(z.record(z.string(), z.string())).optional(),
  backendIds: strings.optional(),
  abandoned: strings,
  texts: strings,
  lengths: z.array(count).optional(),
});
const marks = z.array(
  z.discriminatedUnion("role", [
    z.object({ role: z.literal("user"), parts: strings, isByPart: flag }),
    z.object({ role: z.literal("tool"), callId: z.string(), digest: z.string() }),
    reply.extend({ role: z.literal("assistant") }),
  ]),
);
const extras = { reminders: strings.optional(), amendments: strings.optional() };
const traits = z.object({
  project: z.string(),
  thread: name,
  binding: name,
  rule: name,
  habits: z.record(z.string(), count).optional(),
});
const turn = z.object({
  checkpoint: name,
  kept: count,
  known: strings,
  start: z.enum(["latest", "transcript", "rewind"]),
  marks: marks.optional(),
  deliveries: z.array(
    z.object({ ...extras, marks: count, prompt: name, steer: name, results: strings.optional(), known: strings }),
  ),
  wasAccepted: flag,
  changedThings: flag,
});
const position = traits.extend({ seen: count, digest: z.string() });
const record = z
  .discriminatedUnion("state", [
    position.extend({ state: z.literal("idle"), reply, checkpoint: name, known: strings }),
    position.extend({ state: z.literal("running"), turn }),
    position.extend({ state: z.enum(["called", "paused", "aborted"]), turn, reply }),
  ])
  .refine((value) => value.state === "idle" || value.turn.kept <= value.seen);
const checkpoint = traits.extend({
  ...extras,
  id: z.string(),
  parent: name,
  marks,
  reply,
  isStop: flag,
  known: strings,
});

const recordV1 = z.object({
  seen: count,
  digest: z.string(),
  kept: count,
  rebuilding: flag,
  binding: name,
  reply: reply.extend({ aborted: flag, paused: flag }).optional(),
  checkpoint: name,
  unfinished: z.object({ marks, project: z.string() }).optional(),
  rewinding: flag,
  changedThings: flag,
});

/** Version 1 marked a user's message by its parts, and not by its lines. */
function upgradeMarks(old: MessageMark[]): MessageMark[] {
  return old.map((mark) => (mark.role === "user" ? { ...mark, isByPart: true } : mark));
}

/** Version 1 spread the state over flags. */
function upgradeRecord(json: unknown): unknown {
  const old = recordV1.safeParse(json).data;
  if (!old) return undefined;
  const { reply: last, unfinished } = old;
  const known = [UNKNOWN_BRIEFING];
  const start = old.rebuilding ? "transcript" : old.rewinding ? "rewind" : "latest";
  const open = { ...old, known, start, marks: unfinished && upgradeMarks(unfinished.marks), deliveries: [] };
  const common = { ...old, project: unfinished?.project ?? "", known, turn: open };
  if (!last) return { ...common, state: "running" };
  if (last.aborted || last.paused) return { ...common, state: last.aborted ? "aborted" : "paused" };
  return { ...common, state: last.calls.length > 0 ? "called" : "idle" };
}

const RECORD: StoredFormat<ConversationRecord> = {
  version: 2,
  parse: (json, version) => record.safeParse(version === 1 ? upgradeRecord(json) : json).data,
};
const CHECKPOINT: StoredFormat<Checkpoint> = {
  version: 2,
  parse(json, version) {
    if (version > 1) return checkpoint.safeParse(json).data;
    const old = checkpoint.safeParse({ ...json, known: [UNKNOWN_BRIEFING] }).data;
    return old && { ...old, marks: upgradeMarks(old.marks) };
  },
};
const TEXT: StoredFormat<{ text: string }> = {
  version: 1,
  parse: ({ text }) => (typeof text === "string" ? { text } : undefined),
};

export const recordFileIn = (home: string): ClaimableFile => new ClaimableFile(home, "record");
const checkpointsIn = (home: string): string => join(home, "checkpoints.jsonl");
const textPath = (home: string, digest: string): string =>
  join(home, "briefings", `${encodeURIComponent(digest)}.json`);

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

export function readText(home: string, digest: string): string | undefined {
  return readStored(textPath(home, digest), TEXT).value?.text;
}

/** A text that cannot be kept only makes the next note on changed instructions a whole copy of them. */
export function keepText(home: string, digest: string, text: string): void {
  const path = textPath(home, digest);
  if (!existsSync(path)) attempt(() => writeStored(path, TEXT, { text }));
}

function read(path: string): RecordFile {
  const { state, value } = readStored(path, RECORD);
  return state === "newer" ? { state } : { state: "free", record: value };
}
