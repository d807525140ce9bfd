import { findPaths } from "../system/paths.ts";
import { firstOfLast, readUsage, totalOf, type UsageRow } from "../state/ledger.ts";
import { print, printJson, printTable } from "./output.ts";

export function usage({ days, json = false }: { days: number; json?: boolean }): void {
  const first = firstOfLast(days);
  const { rows, unreadable } = readUsage(findPaths(process.env).usage, first);
  if (unreadable > 0) process.stderr.write(`anycursor: left out ${unreadable} of the records, which cannot be read\n`);
  if (json) return printJson(rows);
  if (rows.length === 0) return print(`No model calls since ${first}.`);

  printTable([
    ["Day", "Model", "Calls", "Input", "of it cached", "Output", "List price"],
    ...rows.map((row) => [row.day, row.model, ...figures([row])]),
    ["Total", "", ...figures(rows)],
  ]);
  const unpriced = new Set(rows.filter((row) => row.unpricedCalls > 0).map((row) => row.model));
  if (unpriced.size > 0) print(`\n* Leaves out calls with no known price, on: ${[...unpriced].join(", ")}`);
  print("\nList prices are not your bill: your plan may include this usage.");
}

function figures(rows: UsageRow[]): string[] {
  const { calls, input, cacheRead, output, unpricedCalls, dollars } = totalOf(rows);
  const price = dollars ? `${dollars}${unpricedCalls > 0 ? "*" : ""}` : "-";
  return [...[calls, input, cacheRead, output].map((count) => count.toLocaleString("en-US")), price];
}
