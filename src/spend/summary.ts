// Spend in a few lines of plain text, for `/cursor` and `anycursor status`.
import { dayOf, firstOfLast, readUsage, totalOf, type UsageRow } from "../state/ledger.ts";
import type { Paths } from "../system/paths.ts";

const USAGE_DAYS = 30;

export function describeRecentUsage(paths: Paths): string {
  const { rows, unreadable } = readUsage(paths.usage, firstOfLast(USAGE_DAYS));
  const caveat = unreadable > 0 ? [`Left out ${unreadable} of the records, which cannot be read.`] : [];
  if (rows.length === 0) return [`No model calls in the last ${USAGE_DAYS} days.`, ...caveat].join("\n");
  const today = dayOf(new Date());
  return [
    `Today: ${figures(rows.filter(({ day }) => day === today))}`,
    `Last ${USAGE_DAYS} days: ${figures(rows)}`,
    ...[...Map.groupBy(rows, ({ model }) => model)].map(([model, own]) => `  ${model}: ${figures(own)}`),
    ...caveat,
    "This covers every tool that uses anycursor here. List prices are not your bill: your plan may include them.",
  ].join("\n");
}

function figures(rows: UsageRow[]): string {
  const { calls, input, output, unpricedCalls, dollars } = totalOf(rows);
  if (calls === 0) return "no calls";
  const count = (number: number): string => number.toLocaleString("en-US");
  const unpriced = unpricedCalls > 0 ? ` and ${count(unpricedCalls)} with no known price` : "";
  const price = dollars ? dollars + unpriced : "no known price";
  return `${count(calls)} ${calls === 1 ? "call" : "calls"}, ${count(input)} tokens in, ${count(output)} out, ${price}`;
}
