// Adds up the ledger's lines: by one or more of their fields, or by turn.
import { addCall, daysIn, type LedgerLine, noCalls, type Totals, visitLines } from "../state/ledger.ts";

export type Field = "day" | "model" | "project" | "session" | "client" | "purpose";

/** The label of a line that lacks the field, as all lines of the first release do. */
const UNKNOWN = "unknown";

/** Some lines added up. */
export class Tally {
  readonly totals = noCalls();
  /** The same calls by the agent that Cursor bills them to. Calls with no such agent are left out. */
  readonly agents = new Map<string, Totals>();

  add(line: LedgerLine): void {
    addCall(this.totals, line);
    if (line.agent) this.agents.set(line.agent, addCall(this.agents.get(line.agent) ?? noCalls(), line));
  }
}

interface Row<Labels> {
  labels: Labels;
  tally: Tally;
}

export interface Report<Labels> {
  rows: Row<Labels>[];
  total: Tally;
  unpricedModels: Set<string>;
  hasEstimates: boolean;
  /** The number of lines that could not be read. */
  unreadable: number;
}

export interface Turn {
  /** When its first call ended, in ISO 8601. */
  time: string;
  client: string;
  project: string;
  session: string;
  purpose: string;
  models: string[];
  /** Each time that Cursor was sent history again. A `rebuild` sends all of it. */
  resends: { action: string; reason: string }[];
}

/** Rows that start with the day are in the calendar's order. Otherwise the most expensive comes first. */
export function reportBy(ledger: string, firstDay: string, fields: Field[]): Report<Partial<Record<Field, string>>> {
  const report = emptyReport<Partial<Record<Field, string>>>();
  const tallies = new Map<string, Tally>();
  report.unreadable = visitLines(ledger, daysIn(ledger, firstDay), (line, day) => {
    const values = fields.map((field) => (field === "day" ? day : (line[field] ?? UNKNOWN)));
    const key = values.join("\n");
    const tally = tallies.get(key) ?? new Tally();
    if (tally.totals.calls === 0) {
      tallies.set(key, tally);
      report.rows.push({ labels: Object.fromEntries(fields.map((field, index) => [field, values[index]])), tally });
    }
    count(report, tally, line);
  });
  const name = ({ labels }: Row<object>): string => Object.values(labels).join(" ");
  const cost = ({ tally }: Row<object>): number => (fields[0] === "day" ? 0 : (tally.totals.cost ?? 0));
  report.rows.sort((a, b) => cost(b) - cost(a) || name(a).localeCompare(name(b)));
  return report;
}

/** The latest turns, oldest first. `callsWithoutTurn` counts the lines that were passed over because they name none. */
export function reportTurns(
  ledger: string,
  firstDay: string,
  limit: number,
): Report<Turn> & { callsWithoutTurn: number } {
  const report = { ...emptyReport<Turn>(), callsWithoutTurn: 0 };
  const days: LedgerLine[][] = [];
  const seen = new Set<string>();
  for (const day of daysIn(ledger, firstDay).reverse()) {
    // One more day is read after there are enough turns, because the oldest of them may have begun before midnight.
    const isLast = seen.size >= limit;
    const lines: LedgerLine[] = [];
    report.unreadable += visitLines(ledger, [day], (line) => {
      if (line.turn) lines.push(line);
      else if (!isLast) report.callsWithoutTurn++;
    });
    for (const line of lines) seen.add(turnKey(line));
    days.unshift(lines);
    if (isLast) break;
  }
  for (const lines of [...Map.groupBy(days.flat(), turnKey).values()].slice(-limit)) {
    const tally = new Tally();
    for (const line of lines) count(report, tally, line);
    report.rows.push({ labels: describeTurn(lines), tally });
  }
  return report;
}

function turnKey({ session, purpose, turn }: LedgerLine): string {
  return [session, purpose, turn].join("\n");
}

function describeTurn(lines: LedgerLine[]): Turn {
  const { time = "", client = UNKNOWN, project = UNKNOWN, session = UNKNOWN, purpose = UNKNOWN } = lines[0] ?? {};
  const models = [...new Set(lines.map(({ model }) => model))];
  const resends = lines
    .filter(({ resent }) => resent)
    .map(({ action = UNKNOWN, reason = UNKNOWN }) => ({ action, reason }));
  return { time, client, project, session, purpose, models, resends };
}

function emptyReport<Labels>(): Report<Labels> {
  return { rows: [], total: new Tally(), unpricedModels: new Set(), hasEstimates: false, unreadable: 0 };
}

function count(report: Report<unknown>, row: Tally, line: LedgerLine): void {
  row.add(line);
  report.total.add(line);
  if (line.cost === undefined) report.unpricedModels.add(line.model);
  if (line.estimated) report.hasEstimates = true;
}
