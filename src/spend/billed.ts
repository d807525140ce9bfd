// What Cursor really charged. It gives one figure for each agent, which is divided among the rows that hold its calls.
import { daysIn, type LedgerLine, visitLines } from "./ledger.ts";
import { readOpenCalls } from "./ledger-open.ts";
import { Tally, type Totals } from "./report.ts";

const REQUESTS_AT_ONCE = 4;

/** Resolves with undefined if Cursor has no figure for the agent. */
export type AskCharge = (agentId: string) => Promise<{ chargedCents: number } | undefined>;

export interface BilledTotal {
  /** In US dollars. Absent if Cursor has a figure for none of the calls. */
  billed?: number;
  /** The calls for which Cursor has no figure. */
  unbilledCalls: number;
  /** True if `billed` includes our own division of an agent's figure. */
  billedIsShare: boolean;
}

export class Charges {
  readonly #dollars = new Map<string, number>();
  /** Every call of the agents in question, also those outside the report's days. */
  readonly #whole = new Tally();

  /** Asks about every agent that has a call in the tally. The first failure ends all requests, and rejects. */
  static async fetch(ledger: string, { agents }: Tally, ask: AskCharge): Promise<Charges> {
    const charges = new Charges();
    const waiting = [...agents.keys()];
    async function work(): Promise<void> {
      for (let id = waiting.pop(); id !== undefined; id = waiting.pop()) {
        const charge = await ask(id);
        if (charge) charges.#dollars.set(id, charge.chargedCents / 100);
      }
    }
    await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work)).finally(() => waiting.splice(0));
    const add = (line: LedgerLine): void => {
      if (line.agent && charges.#dollars.has(line.agent)) charges.#whole.add(line);
    };
    for (const line of readOpenCalls(ledger)) add(line);
    visitLines(ledger, daysIn(ledger), add);
    return charges;
  }

  of({ totals, agents }: Tally): BilledTotal {
    const result: BilledTotal = { unbilledCalls: totals.calls, billedIsShare: false };
    for (const [id, part] of agents) {
      const dollars = this.#dollars.get(id);
      if (dollars === undefined) continue;
      const whole = this.#whole.agents.get(id) ?? part;
      result.billed = (result.billed ?? 0) + dollars * shareOf(part, whole);
      result.unbilledCalls -= part.calls;
      if (part.calls < whole.calls && dollars > 0) result.billedIsShare = true;
    }
    return result;
  }
}

/** By list price where every call has one, else by tokens, else by the number of calls. */
function shareOf(part: Totals, whole: Totals): number {
  if (whole.unpricedCalls === 0 && whole.cost) return (part.cost ?? 0) / whole.cost;
  const tokens = whole.input + whole.output;
  return tokens > 0 ? (part.input + part.output) / tokens : part.calls / whole.calls;
}
