// `anycursor usage`: the ledger as a table or as JSON.
import { basename, sep } from "node:path";
import { styleText } from "node:util";
import { type Billed, Charges } from "../spend/billed.ts";
import { formatCalls, formatCount, formatDollars, formatShare } from "../spend/format.ts";
import { type Field, type Report, reportBy, reportTurns, type Tally, type Turn } from "../spend/report.ts";
import { dayOf, firstOfLast, type Totals } from "../state/ledger.ts";
import { findPaths, homeOf } from "../system/paths.ts";
import { withoutControlCodes } from "../system/redact.ts";
import { CLEAR_LINE, formatTable, print, printJson, printTable, tell } from "./output.ts";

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

export async function usage({ days, by, turns, billed = false, json = false }: UsageOptions): Promise<void> {
  const ledger = findPaths(process.env).usage;
  const first = firstOfLast(days);
  const fields: Field[] = by ? [by] : ["day", "model"];
  const report = turns ? reportTurns(ledger, first, turns) : reportBy(ledger, first, fields);
  if (report.unreadable > 0) {
    tell(`left out ${report.unreadable} of the ledger's lines, which cannot be read`);
  }
  const charges = billed && report.rows.length > 0 ? await fetchCharges(ledger, report.total) : undefined;
  if (json)
    return printJson(report.rows.map(({ labels, tally }) => ({ ...labels, ...tally.totals, ...charges?.of(tally) })));

  if (report.rows.length === 0) print(`No ${turns ? "turns" : "model calls"} since ${first}.`);
  else if ("callsWithoutTurn" in report) printTurns(report, charges);
  else printGroups(report, fields, charges);
  if ("callsWithoutTurn" in report && report.callsWithoutTurn > 0) {
    print(`\nLeft out ${formatCalls(report.callsWithoutTurn)} that an earlier release recorded without a turn.`);
  }
  if (report.rows.length > 0) print(`\n${notesOn(report, charges?.of(report.total)).join("\n")}`);
}

async function fetchCharges(ledger: string, total: Tally): Promise<Charges | undefined> {
  const { withBridge } = await import("./with-bridge.ts");
  const showProgress = (text: string): void => {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE + text);
  };
  let asked = 0;
  let charges: Charges | undefined;
  await withBridge(async ({ account }) => {
    charges = await Charges.fetch(ledger, total, (agentId) => {
      showProgress(`Asking Cursor about conversation ${++asked} of ${total.agents.size}…`);
      return account.billedFor(agentId);
    }).finally(() => showProgress(""));
  });
  return charges;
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

function printTurns(report: Report<Turn>, charges?: Charges): void {
  const calls: Column = { title: "Calls", cell: ({ totals }) => formatCount(totals.calls) };
  const columns = [calls, CACHE_SHARE, ...priceColumns(report, charges)];
  const [heading, ...lines] = formatTable([
    ["Time", "Client", "Project", "Purpose", "Model", ...columns.map(({ title }) => title)],
    ...report.rows.map(({ labels: { time, client, project, purpose, models }, tally }) => [
      formatTime(time),
      client,
      basename(project),
      purpose,
      models.join(", "),
      ...columns.map((column) => column.cell(tally)),
    ]),
  ]);
  const body = report.rows.flatMap(({ labels }, index) => [lines[index], ...describeResends(labels)]);
  process.stdout.write(`${[heading, ...body].join("\n")}\n`);
}

function describeResends({ resends }: Turn): string[] {
  const byText = Map.groupBy(resends, ({ action, reason }) => {
    return `${action === "rebuild" ? "The whole history" : "Part of the history"} was sent again, because ${reason}`;
  });
  return [...byText].map(([text, { length }]) => {
    const line = withoutControlCodes(`${text}${length > 1 ? ` (${length} times)` : ""}.`).replace(/\s+/g, " ");
    return `  ${styleText("yellow", line)}`;
  });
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

function formatTime(time: string): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? time : `${dayOf(date).slice(5)} ${date.toTimeString().slice(0, 5)}`;
}

function fromHome(path: string): string {
  const home = homeOf(process.env);
  return path === home || path.startsWith(home + sep) ? `~${path.slice(home.length)}` : path;
}
