// The ledger: a JSON line for each model call, in a file for each day. Appends from several processes mix safely.
import { appendFileSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Origin } from "../contract/ports.ts";
import type { Usage } from "../contract/step.ts";
import { TOKEN_KINDS } from "../contract/usage.ts";
import { attempt, makePrivateFolder, namesIn, OWNER_ONLY } from "../system/files.ts";
import { parseStored, type StoredFormat, toStoredText } from "../state/files.ts";

const FILE_NAME = /^(\d{4}-\d\d-\d\d)\.jsonl$/;

/** One model call. It never holds text from a prompt or a reply. The first release stored only the model and the usage. */
export interface LedgerLine extends Usage, Partial<Record<(typeof LABELS)[number], string>> {
  /** The model that answered, by the name under which it is priced. */
  model: string;
  /** The model's context window, in tokens. */
  window?: number;
  /** The call's prompt repeated messages that Cursor had been sent before. `action` and `reason` say why. */
  resent?: boolean;
  /** The tokens are our own estimate, because Cursor has not reported the call. */
  estimated?: true;
}

/**
 * `time` is when the call began, in ISO 8601, and `agent` is the id by which Cursor bills it. `askedFor` is the model that
 * the user chose, if Cursor had another answer. The rest are those of an `Origin`.
 */
const LABELS = [
  "time",
  "agent",
  "askedFor",
  "client",
  "project",
  "session",
  "purpose",
  "turn",
  "action",
  "reason",
] satisfies (keyof Origin | "time" | "agent" | "askedFor")[];

const isCount = (value: unknown): boolean => typeof value === "number" && value >= 0 && Number.isFinite(value);

// The fields are checked by hand because the status line reads the ledger, and cannot wait for zod to load.
export const LINE_FORMAT: StoredFormat<LedgerLine> = {
  // Version 1 had no `askedFor`, and its `time` was the call's end.
  version: 2,
  parse(json) {
    const isValid =
      typeof json.model === "string" &&
      TOKEN_KINDS.every((kind) => isCount(json[kind])) &&
      [json.cost, json.window].every((value) => value === undefined || isCount(value)) &&
      LABELS.every((label) => json[label] === undefined || typeof json[label] === "string");
    return isValid ? (json as unknown as LedgerLine) : undefined;
  },
};

/** The date in the user's time zone, as YYYY-MM-DD. */
export function dayOf(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** The day toward which a call counts. */
export function dayOfCall({ time = "" }: LedgerLine): string {
  return dayOf(new Date(Date.parse(time) || Date.now()));
}

/** The first of the last `days` days, today included. */
export function startOfRange(days: number): string {
  const first = new Date();
  first.setDate(first.getDate() - days + 1);
  return dayOf(first);
}

export function fileOfDay(ledger: string, day: string): string {
  return join(ledger, `${day}.jsonl`);
}

/** Returns false if the file system refused. */
export function appendLine<Value extends object>(path: string, format: StoredFormat<Value>, value: Value): boolean {
  // The line feed comes first, so that a line cut off by a crash or a full disk does not spoil the next.
  const text = `\n${toStoredText(format, value)}`;
  const append = (): true => {
    makePrivateFolder(dirname(path));
    appendFileSync(path, text, { mode: OWNER_ONLY });
    return true;
  };
  return attempt(append) ?? false;
}

/** The days from `firstDay` on that have a file, oldest first. */
export function daysIn(ledger: string, firstDay = ""): string[] {
  return namesIn(ledger)
    .flatMap((name) => FILE_NAME.exec(name)?.[1] ?? [])
    .filter((day) => day >= firstDay)
    .sort();
}

/** Splits a file into its lines. An editor may have added a byte-order mark, carriage returns or a final line feed. */
export function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

/** Calls `visit` with each line of these days in turn, and returns the number of lines that could not be read. */
export function visitLines(ledger: string, days: string[], visit: (line: LedgerLine, day: string) => void): number {
  let unreadable = 0;
  for (const day of days) {
    const content = attempt(() => readFileSync(fileOfDay(ledger, day), "utf8"));
    if (content === undefined) unreadable++;
    for (const text of linesOf(content ?? "")) {
      const line = parseStored(text, LINE_FORMAT).value;
      if (line) visit(line, day);
      else unreadable++;
    }
  }
  return unreadable;
}
