// Spend in a few words, for `/cursor`, `anycursor status` and the status line. It loads neither zod nor the bridge.
import { dayOf, daysIn, firstOfLast, type LedgerLine, type Totals, visitLines } from "../state/ledger.ts";
import { readSessionSpend, type Spend, TodaysSpend } from "../state/ledger-totals.ts";
import type { Paths } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";
import { formatBudget, formatCalls, formatCount, formatDollars, formatShare } from "./format.ts";
import { reportBy } from "./report.ts";

const USAGE_DAYS = 30;
/** How many of the newest files are searched for the latest call, so that one made before midnight is found. */
const RECENT_FILES = 2;

export function spendToday(paths: Paths, { budget }: Pick<Settings, "budget">): Spend & { budget?: number } {
  return { ...new TodaysSpend(paths.usage).read(), ...(budget !== undefined && { budget }) };
}

export function spendOfSession(paths: Paths, session: string): Spend {
  return readSessionSpend(paths.usage, session);
}

/**
 * The latest recent call of a conversation, in this session or in any. Titles, summaries and side requests do not count.
 * `window` is present only if `input` is one call's, and so says how full the context is.
 */
export function latestCall(
  paths: Paths,
  session?: string,
): Pick<LedgerLine, "model" | "session" | "input" | "window"> | undefined {
  for (const day of daysIn(paths.usage).slice(-RECENT_FILES).reverse()) {
    let latest: LedgerLine | undefined;
    visitLines(paths.usage, [day], (line) => {
      const isConversation = line.purpose === undefined || line.purpose === "turn" || line.purpose === "task";
      if (isConversation && (session === undefined || line.session === session)) latest = line;
    });
    if (latest) return latest;
  }
  return undefined;
}

/** A line for today's spend and a line for the budget. */
export function describeToday(paths: Paths, settings: Pick<Settings, "budget">): string[] {
  const { dollars, unpricedCalls, budget } = spendToday(paths, settings);
  const unpriced = unpricedCalls > 0 ? `, and ${formatCalls(unpricedCalls)} with no known price` : "";
  return [`Today: ${formatDollars(dollars)} at list prices${unpriced}`, `Budget: ${describeBudget(dollars, budget)}`];
}

function describeBudget(spent: number, budget: number | undefined): string {
  if (budget === undefined) return "none";
  const share = formatShare(spent, budget);
  const isSpent = budget === 0 || Number.parseInt(share, 10) >= 100;
  const state = isSpent ? "all spent, so model calls are refused" : `${share} spent`;
  return `${formatBudget(budget)} a day, ${state}`;
}

export function describeRecentUsage({ usage: ledger }: Paths): string {
  const { rows, total, unreadable } = reportBy(ledger, firstOfLast(USAGE_DAYS), ["model"]);
  const caveat = unreadable > 0 ? [`Left out ${unreadable} of the ledger's lines, which cannot be read.`] : [];
  if (rows.length === 0) return [`No model calls in the last ${USAGE_DAYS} days.`, ...caveat].join("\n");
  return [
    `Today: ${describeTotals(reportBy(ledger, dayOf(new Date()), []).total.totals)}`,
    `Last ${USAGE_DAYS} days: ${describeTotals(total.totals)}`,
    ...rows.map(({ labels, tally }) => `  ${labels.model}: ${describeTotals(tally.totals)}`),
    ...caveat,
    "This covers every host that uses anycursor here. List prices are not your bill: your plan may include them.",
    "For more, run `anycursor usage --by project` or `anycursor usage --turns`.",
  ].join("\n");
}

function describeTotals({ calls, input, output, unpricedCalls, cost }: Totals): string {
  if (calls === 0) return "no calls";
  const unpriced = unpricedCalls > 0 ? ` and ${formatCount(unpricedCalls)} with no known price` : "";
  const price = cost === undefined ? "no known price" : formatDollars(cost) + unpriced;
  return `${formatCalls(calls)}, ${formatCount(input)} tokens in, ${formatCount(output)} out, ${price}`;
}
