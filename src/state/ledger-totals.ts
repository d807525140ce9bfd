// Today's and a session's cost. These are asked for at every step or screen update, so neither reads the whole ledger.
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { digestOf } from "../contract/records.ts";
import { attempt, isObject, parseJson } from "../system/files.ts";
import { parseStored, type StoredFormat } from "./files.ts";
import { appendLine, dayOf, fileOfDay, LINE_FORMAT, type LedgerLine, linesOf } from "./ledger.ts";

const LINE_FEED = 0x0a;

export interface Spend {
  /** The list price of the calls that have one. */
  dollars: number;
  unpricedCalls: number;
}

/** A session can span many days, so each call's cost is also appended to a small file of the session's own. */
const SESSION_FORMAT: StoredFormat<{ cost?: number }> = {
  version: 1,
  parse: ({ cost }) => (cost === undefined || typeof cost === "number" ? { cost } : undefined),
};

/** Adds a call to the ledger. Returns false if the file system refused. */
export function recordCall(ledger: string, line: LedgerLine): boolean {
  const now = new Date();
  if (line.session) appendLine(fileOfSession(ledger, line.session), SESSION_FORMAT, { cost: line.cost });
  return appendLine(fileOfDay(ledger, dayOf(now)), LINE_FORMAT, { time: now.toISOString(), ...line });
}

export function sessionTotalsFolder(ledger: string): string {
  return `${ledger}-by-session`;
}

export function readSessionSpend(ledger: string, session: string): Spend {
  const spend = { dollars: 0, unpricedCalls: 0 };
  const text = attempt(() => readFileSync(fileOfSession(ledger, session), "utf8")) ?? "";
  // A long session has thousands of lines, all with one shape. Parsing them in one go is several times quicker.
  const whole = parseJson(`[${text.trim().replaceAll("\n", ",")}]`);
  // That fails if a crash has cut a line off, and then each line is parsed by itself.
  for (const json of Array.isArray(whole) ? whole : linesOf(text).map(parseJson)) {
    if (isObject(json) && json.version === SESSION_FORMAT.version)
      addCost(spend, SESSION_FORMAT.parse(json, json.version));
  }
  return spend;
}

/** Follows today's file as every process appends to it, and reads each line only once. */
export class TodaysSpend {
  readonly #ledger: string;
  /** Which file has been read, and how many of its bytes. */
  #file = "";
  #offset = 0;
  #spend: Spend = { dollars: 0, unpricedCalls: 0 };

  constructor(ledger: string) {
    this.#ledger = ledger;
  }

  read(): Spend {
    const path = fileOfDay(this.#ledger, dayOf(new Date()));
    const { ino = 0, size = 0 } = attempt(() => statSync(path, { throwIfNoEntry: false })) ?? {};
    const file = `${ino} ${path}`;
    if (file !== this.#file || size < this.#offset) {
      // A new day has begun, or the user has deleted or replaced the file.
      this.#file = file;
      this.#offset = 0;
      this.#spend = { dollars: 0, unpricedCalls: 0 };
    }
    const added = size > this.#offset ? attempt(() => readRange(path, this.#offset, size)) : undefined;
    if (added) this.#count(added);
    return { ...this.#spend };
  }

  #count(bytes: Buffer): void {
    const lastStart = bytes.lastIndexOf(LINE_FEED) + 1;
    for (const text of linesOf(bytes.toString("utf8", 0, lastStart))) {
      addCost(this.#spend, parseStored(text, LINE_FORMAT).value);
    }
    // If the last line makes no sense, another process may still be writing it. It is then read again next time.
    const last = parseStored(bytes.toString("utf8", lastStart).trim(), LINE_FORMAT).value;
    addCost(this.#spend, last);
    this.#offset += last ? bytes.length : lastStart;
  }
}

function addCost(spend: Spend, call: { cost?: number } | undefined): void {
  if (!call) return;
  if (call.cost === undefined) spend.unpricedCalls++;
  else spend.dollars += call.cost;
}

/** A session's name comes from a client, so it is never used as a file name. */
function fileOfSession(ledger: string, session: string): string {
  return join(sessionTotalsFolder(ledger), `${digestOf(session)}.jsonl`);
}

function readRange(path: string, start: number, end: number): Buffer {
  const buffer = Buffer.allocUnsafe(end - start);
  const descriptor = openSync(path, "r");
  try {
    return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, start));
  } finally {
    closeSync(descriptor);
  }
}
