// `anycursor usage`: the ledger as a table or as JSON.
import { sep } from "node:path";
import type { Billed, Charges } from "../spend/billed.ts";
import { formatCalls, formatCount, formatDollars, formatShare } from "../spend/format.ts";
import { type Field, type Report, reportBy, type Tally } from "../spend/report.ts";
import { firstOfLast, type Totals } from "../state/ledger.ts";
import { findPaths, homeOf } from "../system/paths.ts";
import { print, printJson, printTable } from "./output.ts";

const BAR_WIDTH = 10;
/** From one eighth of a cell to seven eighths. */
const PARTIAL_BLOCKS = "▏▎▍▌▋▊▉";

interface UsageOptions {
  days: number;
  by?: Field;
  turns?: number;
  billed?: boolean;
  json?: boolean;
}

interface Column {
  title: string;
  cell(tally: Tally): string;
}

export function usage({ days, by, json = false }: UsageOptions): void {
  const first = firstOfLast(days);
  const fields: Field[] = by ? [by] : ["day", "model"];
  const report = reportBy(findPaths(process.env).usage, first, fields);
  if (report.unreadable > 0) {
    process.stderr.write(`anycursor: left out ${report.unreadable} of the ledger's lines, which cannot be read\n`);
  }
  if (json) return printJson(report.rows.map(({ labels, tally }) => ({ ...labels, ...tally.totals })));
  if (report.rows.length === 0) return print(`No model calls since ${first}.`);
  printGroups(report, fields);
  print(`\n${notesOn(report).join("\n")}`);
}

function printGroups(report: Report<Partial<Record<Field, string>>>, fields: Field[], charges?: Charges): void {
  const counted = (title: string, field: keyof Totals): Column => ({
    title,
    cell: ({ totals }) => formatCount(totals[field] ?? 0),
  });
  // Scripts read the plain table by day and model, so its columns stay as they are.
  const isPlain = fields.length > 1;
  const columns = [
    counted("Calls", "calls"),
    counted("Input", "input"),
    isPlain ? counted("of it cached", "cacheRead") : CACHE_SHARE,
    counted("Output", "output"),
    ...priceColumns(report, charges),
  ];
  const cells = (tally: Tally): string[] => columns.map((column) => column.cell(tally));
  const label = (field: Field, value = ""): string => (field === "project" ? fromHome(value) : value);
  printTable([
    [...fields.map((field) => field.charAt(0).toUpperCase() + field.slice(1)), ...columns.map(({ title }) => title)],
    ...report.rows.map(({ labels, tally }) => [...fields.map((field) => label(field, labels[field])), ...cells(tally)]),
    [...fields.map((_, index) => (index === 0 ? "Total" : "")), ...cells(report.total)],
  ]);
}

const CACHE_SHARE: Column = { title: "Cached", cell: ({ totals }) => formatShare(totals.cacheRead, totals.input) };

/** The list price, what Cursor charged if that was asked for, and in a terminal a bar for the list price. */
function priceColumns({ rows, total }: Report<unknown>, charges?: Charges): Column[] {
  const columns: Column[] = [{ title: "List price", cell: ({ totals }) => formatListPrice(totals) }];
  if (charges) columns.push({ title: "Billed", cell: (tally) => formatBilled(charges.of(tally)) });
  const highest = rows.reduce((most, { tally }) => Math.max(most, tally.totals.cost ?? 0), 0);
  if (process.stdout.isTTY && highest > 0) {
    columns.push({ title: "", cell: (tally) => (tally === total ? "" : drawBar((tally.totals.cost ?? 0) / highest)) });
  }
  return columns;
}

function formatListPrice({ cost, unpricedCalls }: Totals): string {
  return cost === undefined ? "-" : `${formatDollars(cost)}${unpricedCalls > 0 ? "*" : ""}`;
}

function formatBilled({ billed, unbilledCalls, billedIsShare }: Billed): string {
  return billed === undefined
    ? "-"
    : `${billedIsShare ? "~" : ""}${formatDollars(billed)}${unbilledCalls > 0 ? "+" : ""}`;
}

/** Any cost at all gets at least a sliver. */
function drawBar(share: number): string {
  const eighths = Math.ceil(share * BAR_WIDTH * 8);
  return "█".repeat(Math.floor(eighths / 8)) + PARTIAL_BLOCKS.charAt((eighths % 8) - 1);
}

function notesOn({ total, unpricedModels, hasEstimates }: Report<unknown>, billed?: Billed): string[] {
  const { cacheRead, input } = total.totals;
  const notes: string[] = [];
  if (unpricedModels.size > 0)
    notes.push(`* Leaves out calls with no known price, on: ${[...unpricedModels].join(", ")}`);
  if (hasEstimates)
    notes.push("Includes an estimate for runs that the budget stopped before Cursor reported their tokens.");
  if (input > 0) notes.push(`${formatShare(cacheRead, input)} of the input was read from the cache.`);
  if (!billed) return [...notes, "List prices are not your bill: your plan may include this usage."];
  if (billed.unbilledCalls > 0) {
    notes.push(
      `Cursor has no figure for ${formatCalls(billed.unbilledCalls)} (- or +). Figures can take a while to arrive, ` +
        "and there are none for calls made through Cursor's CLI, another account or an earlier release.",
    );
  }
  return [
    ...notes,
    "Billed is what Cursor charged, and is $0.00 for usage that your plan includes.",
    "Cursor gives one figure for each conversation; ~ marks a row that has only a share of one.",
  ];
}

function fromHome(path: string): string {
  const home = homeOf(process.env);
  return path === home || path.startsWith(home + sep) ? `~${path.slice(home.length)}` : path;
}
