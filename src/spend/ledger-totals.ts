// A session's cost. It is asked for at every screen update, so it does not come from the whole ledger.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { digestOf } from "../contract/records.ts";
import { attempt, isObject, parseJson } from "../system/files.ts";
import { sessionTotalsFolder } from "../system/paths.ts";
import type { StoredFormat } from "../state/files.ts";
import { appendLine, dayOfCall, fileOfDay, LINE_FORMAT, type LedgerLine, linesOf } from "./ledger.ts";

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
  const isWritten = appendLine(fileOfDay(ledger, dayOfCall(line)), LINE_FORMAT, {
    time: new Date().toISOString(),
    ...line,
  });
  if (isWritten && line.session) appendLine(fileOfSession(ledger, line.session), SESSION_FORMAT, { cost: line.cost });
  return isWritten;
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

export function addCost(spend: Spend, call: { cost?: number } | undefined): void {
  if (!call) return;
  if (call.cost === undefined) spend.unpricedCalls++;
  else spend.dollars += call.cost;
}

/** A session's name comes from a client, so it is never used as a file name. */
function fileOfSession(ledger: string, session: string): string {
  return join(sessionTotalsFolder(ledger), `${digestOf(session)}.jsonl`);
}
