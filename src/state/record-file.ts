// The stored form of a conversation's record.
import { z } from "zod";
import type { ConversationRecord } from "../contract/records.ts";
import { ClaimableFile } from "./claims.ts";
import { readJson } from "../system/files.ts";

const VERSION = 1;

const count = z.int().nonnegative();
const flag = z.boolean().optional();
const strings = z.array(z.string());
const versioned = z.object({ version: z.number() });
const recordSchema = z
  .object({
    seen: count,
    digest: z.string(),
    kept: count,
    rebuilding: flag,
    binding: z.string().optional(),
    reply: z.object({ calls: strings, abandoned: strings, texts: strings, aborted: flag, paused: flag }).optional(),
  })
  .refine(({ kept, seen }) => kept <= seen);

export const recordFileIn = (home: string): ClaimableFile => new ClaimableFile(home, "record");

export type RecordFile =
  | { state: "missing" }
  /** In use by a running process, or written by a later release. Either way, it is left alone. */
  | { state: "theirs" }
  /** `record` is absent if the file is damaged. */
  | { state: "free"; record?: ConversationRecord };

export function serialise(record: ConversationRecord): string {
  return JSON.stringify({ version: VERSION, ...record });
}

export function inspect(home: string): RecordFile {
  const found = recordFileIn(home).find();
  if (!found) return { state: "missing" };
  return found.state === "held" ? { state: "theirs" } : read(found.path);
}

/** Claims a free record, and returns it as it stands once claimed. */
export function take(home: string): { record?: ConversationRecord } | undefined {
  const file = recordFileIn(home);
  const found = file.find();
  if (!found || read(found.path).state !== "free" || !file.claim(found)) return undefined;
  const claimed = read(file.heldPath);
  if (claimed.state === "free") return claimed;
  file.release();
  return undefined;
}

function read(path: string): RecordFile {
  const json = readJson(path);
  const version = versioned.safeParse(json).data?.version ?? 0;
  if (version > VERSION) return { state: "theirs" };
  return { state: "free", record: version === VERSION ? recordSchema.safeParse(json).data : undefined };
}
