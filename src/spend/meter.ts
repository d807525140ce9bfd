// Prices and records every model call, and decides whether the next one may be made.
import { BridgeError, messageOf } from "../contract/errors.ts";
import type { Log, ModelSelection, Origin, ResolvedRequest } from "../contract/ports.ts";
import { isOutOfSight, type Purpose } from "../contract/purpose.ts";
import type { Usage } from "../contract/step.ts";
import { NO_USAGE, sumOf } from "../contract/usage.ts";
import { billedAs, costOf, costOfTotal } from "../models/facts.ts";
import type { LedgerLine } from "./ledger.ts";
import { LedgerWriter } from "./ledger-open.ts";
import type { Budget } from "./budget.ts";

export type PricedModel = Pick<ModelSelection, "id" | "params"> & { window?: number };

export interface MeteredCall {
  model: PricedModel;
  usage: Usage;
  /**
   * What the usage is: Cursor's figure for one model call, one call's share of its figure for a run, its figure for
   * several calls, or our own estimate.
   */
  covers: "call" | "share" | "run" | "estimate";
  origin?: Omit<Origin, "reason"> & { reason?: string };
  /** The id by which Cursor bills the call. */
  agentId?: string;
  /** When the call began, if not just now. */
  time?: string;
  /** The model that the user chose, if another answered. */
  askedFor?: string;
}

export class Meter {
  readonly log: Log;
  readonly #budget: Budget;
  readonly #ledger: LedgerWriter;

  constructor(ledger: string, budget: Budget, log: Log) {
    this.log = log;
    this.#budget = budget;
    this.#ledger = new LedgerWriter(ledger);
  }

  /** Throws if no further model call may be made. Otherwise it returns the warnings to show the user. */
  admit(request: Pick<ResolvedRequest, "client" | "purpose"> & { model: PricedModel }): string[] {
    const refusal = this.refusal(request.model);
    if (refusal) throw refusal;
    // The one warning of the day would be wasted where the user cannot see it.
    if (isOutOfSight(request.purpose)) return [];
    return this.takeWarnings(request.model, request.client);
  }

  /** The error that refuses another call to this model: its budget is spent, or the call could not be counted. */
  refusal(model: PricedModel): BridgeError | undefined {
    if (!this.#budget.caps(model.id)) return undefined;
    try {
      this.#ledger.checkWritable();
    } catch (cause) {
      const detail = `a budget is set, and this call could not be counted toward it (${messageOf(cause)})`;
      return new BridgeError("state-unwritable", detail, { cause });
    }
    return this.#budget.refusal(model.id);
  }

  takeWarnings(model: PricedModel, client: string | undefined): string[] {
    const warnings = this.#budget.takeWarnings(billedAs(model), client);
    for (const warning of warnings) this.log("warn", warning, { client });
    return warnings;
  }

  /** Adds the call to the ledger, and returns its usage with the list price, if that is known. */
  record(call: MeteredCall): Usage {
    return this.update(call, [call], []);
  }

  /**
   * Adds a run's ended calls to the ledger, and has its open calls counted in the place of those it had before.
   * Returns the sum of the ended calls, with their list price if that is known.
   */
  update(run: object, ended: MeteredCall[], open: MeteredCall[]): Usage {
    const lines = ended.map(toLine);
    const isWritten = this.#ledger.update(run, lines, open.map(toLine));
    const usage = lines.reduce<Usage>((sum, line) => sumOf(sum, line), { ...NO_USAGE, cost: 0 });
    if (!isWritten && lines.length > 0)
      this.log("warn", "could not record a model call", { model: lines[0]?.model, usage });
    return usage;
  }
}

/** The words that the ledger stores, and that `anycursor usage` shows. */
const STORED_PURPOSES: Record<Purpose, string> = {
  chat: "turn",
  aside: "turn",
  summary: "summary",
  title: "title",
  "side-request": "side request",
  task: "task",
};

function toLine({ model, usage, covers, origin, agentId, askedFor, time }: MeteredCall): LedgerLine {
  const name = billedAs(model);
  return {
    time: time ?? new Date().toISOString(),
    ...origin,
    purpose: origin && STORED_PURPOSES[origin.purpose],
    agent: agentId,
    model: name,
    askedFor,
    // Only a single call's input says how full the window is.
    window: covers === "call" ? model.window : undefined,
    ...usage,
    cost: usage.cost ?? (covers === "run" ? costOfTotal : costOf)(name, usage),
    estimated: covers === "estimate" || undefined,
  };
}
