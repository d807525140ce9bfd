// Spend in a few words, for `/cursor`, `anycursor status` and the status line. It loads neither zod nor the bridge.
import { isIncluded } from "../models/facts.ts";
import { dayOf, daysIn, startOfRange, type LedgerLine, visitLines } from "./ledger.ts";
import { readOpenCalls } from "./ledger-open.ts";
import { addCost, readSessionSpend, type Spend } from "./ledger-totals.ts";
import type { Paths } from "../system/paths.ts";
import {
  formatBudget,
  formatCalls,
  formatCount,
  formatDollars,
  formatPlan,
  formatShare,
  formatSpend,
} from "./format.ts";
import { type Filter, reportBy, type Tally, type Totals } from "./report.ts";
import { type DaySpend, type Limits, reaches, TodaysSpend } from "./today.ts";

const USAGE_DAYS = 30;
/** How many of the newest files are searched for the latest call, so that one made before midnight is found. */
const RECENT_FILES = 2;

export function spendToday(paths: Paths, { budget, paidBudget }: Limits): DaySpend & Limits {
  return { ...new TodaysSpend(paths.usage).read(), budget, paidBudget };
}

/** It includes the session's subagents and tasks, whose calls are filed under it. */
export function spendOfSession(paths: Paths, session: string): Spend {
  const open = readOpenCalls(paths.usage).filter((call) => call.session === session);
  const spend = readSessionSpend(paths.usage, session);
  for (const call of open) addCost(spend, call);
  return spend;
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

/** A line for today's spend, and a line for each budget. */
export function describeToday(paths: Paths, limits: Limits): string[] {
  const { dollars, includedDollars, paidDollars, unpricedCalls, estimatedCalls, counted } = spendToday(paths, limits);
  const today = [
    `${formatDollars(dollars)} at list prices (${formatDollars(includedDollars)} included, ${formatDollars(paidDollars)} paid)`,
    estimatedCalls > 0 && `${formatCalls(estimatedCalls)} estimated`,
    unpricedCalls > 0 && `and ${formatCalls(unpricedCalls)} with no known price`,
  ];
  const { budget, paidBudget } = limits;
  const budgets = [
    ...(budget === undefined ? [] : [describeBudget(counted.budget, budget, "", "model calls")]),
    ...(paidBudget === undefined ? [] : [describeBudget(counted.paidBudget, paidBudget, " for paid models", "they")]),
  ];
  return [
    `Today: ${today.filter(Boolean).join(", ")}`,
    ...(budgets.length > 0 ? budgets : ["none"]).map((text) => `Budget: ${text}`),
  ];
}

function describeBudget(spent: number, limit: number, scope: string, refused: string): string {
  const state = reaches(spent, limit) ? `all spent, so ${refused} are refused` : `${formatShare(spent, limit)} spent`;
  return `${formatBudget(limit)} a day${scope}, ${state}`;
}

/** Today's plans renew their included usage by the week. */
export function describeLastWeek(ledger: string, filter?: Filter): string {
  return `Last 7 days: ${describeByPlan(reportBy(ledger, startOfRange(7), [], filter).total)}`;
}

export function describeByPlan({ totals, included, paid }: Tally): string {
  const dollars = ({ cost = 0, unpricedCalls }: Totals): string => formatSpend({ dollars: cost, unpricedCalls });
  return `${dollars(totals)} (${dollars(included)} included, ${dollars(paid)} paid)`;
}

export function describeRecentUsage({ usage: ledger }: Paths): string {
  const { rows, total, unreadable } = reportBy(ledger, startOfRange(USAGE_DAYS), ["model"]);
  const caveat = unreadable > 0 ? [`Left out ${unreadable} of the ledger's lines, which cannot be read.`] : [];
  if (rows.length === 0) return [`No model calls in the last ${USAGE_DAYS} days.`, ...caveat].join("\n");
  return [
    `Today: ${describeByPlan(reportBy(ledger, dayOf(new Date()), []).total)}`,
    describeLastWeek(ledger),
    `Last ${USAGE_DAYS} days: ${describeByPlan(total)}`,
    ...rows.map(({ labels: { model = "" }, tally }) => {
      return `  ${model} (${formatPlan({ included: isIncluded(model) })}): ${describeTotals(tally.totals)}`;
    }),
    ...caveat,
    "This covers every host that uses anycursor here, at list prices. Included models draw on your plan first.",
    "For more, run `anycursor usage --by project` or `anycursor usage --turns`.",
  ].join("\n");
}

function describeTotals({ calls, input, output, unpricedCalls, estimatedCalls, cost }: Totals): string {
  const unpriced = unpricedCalls > 0 ? ` and ${formatCount(unpricedCalls)} with no known price` : "";
  const price = cost === undefined ? "no known price" : formatDollars(cost) + unpriced;
  const estimated = estimatedCalls > 0 ? ` (${formatCount(estimatedCalls)} estimated)` : "";
  return `${formatCalls(calls)}${estimated}, ${formatCount(input)} tokens in, ${formatCount(output)} out, ${price}`;
}
