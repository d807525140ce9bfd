// The stored form of a conversation's record, and the claim on it.
//
// A free record is `record.json` in its agent's folder. To claim it, a process renames it to `record.<pid>.json`.
// Of several processes only one can succeed, also when they take over from a holder that has died.
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { ConversationRecord } from "../core/ports.ts";
import { attempt, isRunning, namesIn } from "./files.ts";

const VERSION = 1;
const RECORD_NAME = /^record\.(?:(\d+)\.)?json$/;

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

export const freePath = (home: string): string => join(home, "record.json");
export const heldPath = (home: string): string => join(home, `record.${process.pid}.json`);

export type RecordFile =
  | { state: "missing" }
  /** In use by a running process, or written by a later release. Either way, it is left alone. */
  | { state: "theirs" }
  /** `record` is absent if the file is damaged. */
  | { state: "free"; path: string; record?: ConversationRecord };

export function serialise(record: ConversationRecord): string {
  return JSON.stringify({ version: VERSION, ...record });
}

export function inspect(home: string): RecordFile {
  const match = namesIn(home)
    .map((name) => RECORD_NAME.exec(name))
    .find((candidate) => candidate !== null);
  if (!match) return { state: "missing" };
  if (match[1] && isRunning(Number(match[1]))) return { state: "theirs" };
  return read(join(home, match[0]));
}

/** Claims a free record, and returns it as it stands once claimed. */
export function take(home: string): { record?: ConversationRecord } | undefined {
  const found = inspect(home);
  if (found.state !== "free") return undefined;
  return attempt(() => {
    renameSync(found.path, heldPath(home));
    const claimed = read(heldPath(home));
    if (claimed.state === "free") return claimed;
    renameSync(heldPath(home), freePath(home));
    return undefined;
  });
}

function read(path: string): RecordFile {
  const json = attempt((): unknown => JSON.parse(readFileSync(path, "utf8")));
  const version = versioned.safeParse(json).data?.version ?? 0;
  if (version > VERSION) return { state: "theirs" };
  return { state: "free", path, record: version === VERSION ? recordSchema.safeParse(json).data : undefined };
}
