import { findPaths } from "../system/paths.ts";
import { dayOf, readUsage, type UsageRow } from "../system/usage-ledger.ts";
import { print, printJson, printTable } from "./output.ts";

const COLUMNS = ["calls", "input", "cacheRead", "output"] as const;

export function usage({ days, json = false }: { days: number; json?: boolean }): void {
  const first = new Date();
  first.setDate(first.getDate() - days + 1);
  const { rows, unreadable } = readUsage(findPaths(process.env).usage, dayOf(first));
  if (unreadable > 0) process.stderr.write(`anycursor: left out ${unreadable} of the records, which cannot be read\n`);
  if (json) return printJson(rows);
  if (rows.length === 0) return print(`No model calls since ${dayOf(first)}.`);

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
  const sum = (field: (typeof COLUMNS)[number] | "cost" | "unpricedCalls"): number =>
    rows.reduce((total, row) => total + (row[field] ?? 0), 0);
  const dollars = `$${sum("cost").toFixed(sum("cost") < 1 ? 4 : 2)}${sum("unpricedCalls") > 0 ? "*" : ""}`;
  return [
    ...COLUMNS.map((column) => sum(column).toLocaleString("en-US")),
    sum("unpricedCalls") === sum("calls") ? "-" : dollars,
  ];
}
