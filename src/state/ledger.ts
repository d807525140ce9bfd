// Every model call's tokens and list price: a JSON line each, in a file per day. Appends from several processes mix safely.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Usage } from "../contract/step.ts";
import { NO_USAGE, TOKEN_KINDS } from "../contract/usage.ts";
import { attempt, makePrivateFolder, namesIn, OWNER_ONLY } from "../system/files.ts";

const VERSION = 1;
const FILE_NAME = /^(\d{4}-\d\d-\d\d)\.jsonl$/;

const count = z.number().nonnegative();
const entrySchema = z.object({
  version: z.literal(VERSION),
  model: z.string(),
  input: count,
  output: count,
  cacheRead: count,
  cacheWrite: count,
  reasoning: count,
  cost: count.optional(),
});

/** One model's calls on one day. `cost` covers the priced ones, and is absent if none was. */
export interface UsageRow extends Usage {
  day: string;
  model: string;
  calls: number;
  unpricedCalls: number;
}

/** The date where the user is. */
export function dayOf(date: Date): string {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** The first of the last `days` days, today included. */
export function firstOfLast(days: number): string {
  const first = new Date();
  first.setDate(first.getDate() - days + 1);
  return dayOf(first);
}

/** The rows added up, for display. `dollars` covers the priced calls, and is absent if none was. */
export function totalOf(
  rows: UsageRow[],
): Record<"calls" | "input" | "cacheRead" | "output" | "unpricedCalls", number> & { dollars?: string } {
  const sum = (field: Exclude<keyof UsageRow, "day" | "model">): number =>
    rows.reduce((total, row) => total + (row[field] ?? 0), 0);
  const [calls, unpricedCalls, cost] = [sum("calls"), sum("unpricedCalls"), sum("cost")];
  const dollars = unpricedCalls === calls ? undefined : `$${cost.toFixed(cost < 1 ? 4 : 2)}`;
  return { calls, unpricedCalls, dollars, input: sum("input"), cacheRead: sum("cacheRead"), output: sum("output") };
}

/** Returns whether the call was recorded. */
export function recordCall(folder: string, model: string, usage: Usage): boolean {
  // The line feed comes first, so that a line cut off by a crash or a full disk does not spoil the next.
  const line = `\n${JSON.stringify({ version: VERSION, model, ...usage })}`;
  const append = (): true => {
    makePrivateFolder(folder);
    appendFileSync(join(folder, `${dayOf(new Date())}.jsonl`), line, { mode: OWNER_ONLY });
    return true;
  };
  return attempt(append) ?? false;
}

/** Rows from `firstDay` on, oldest first, and the number of lines that could not be read. */
export function readUsage(folder: string, firstDay: string): { rows: UsageRow[]; unreadable: number } {
  const rows: UsageRow[] = [];
  let unreadable = 0;
  for (const name of namesIn(folder).sort()) {
    const day = FILE_NAME.exec(name)?.[1];
    if (!day || day < firstDay) continue;
    const byModel = new Map<string, UsageRow>();
    for (const line of readFileSync(join(folder, name), "utf8").split("\n").filter(Boolean)) {
      const entry = attempt(() => entrySchema.parse(JSON.parse(line)));
      if (entry) byModel.set(entry.model, add(byModel.get(entry.model) ?? emptyRow(day, entry.model), entry));
      else unreadable++;
    }
    rows.push(...[...byModel.values()].sort((a, b) => a.model.localeCompare(b.model)));
  }
  return { rows, unreadable };
}

function emptyRow(day: string, model: string): UsageRow {
  return { day, model, calls: 0, ...NO_USAGE, unpricedCalls: 0 };
}

function add(row: UsageRow, usage: Usage): UsageRow {
  row.calls++;
  for (const kind of TOKEN_KINDS) row[kind] += usage[kind];
  if (usage.cost === undefined) row.unpricedCalls++;
  else row.cost = (row.cost ?? 0) + usage.cost;
  return row;
}
