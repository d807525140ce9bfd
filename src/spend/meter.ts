// Prices and records every model call, and decides whether the next one may be made.
import type { Log, ModelSelection, Origin, ResolvedRequest } from "../contract/ports.ts";
import type { Usage } from "../contract/step.ts";
import { billedAs, costOf, costOfTotal } from "../models/facts.ts";
import { recordCall } from "../state/ledger-totals.ts";
import type { Budget } from "./budget.ts";

type PricedModel = Pick<ModelSelection, "id" | "params"> & { window?: number };

export interface MeteredCall {
  model: PricedModel;
  usage: Usage;
  /** What the usage covers: one model call as Cursor reported it, a whole run, or our estimate of a whole run. */
  covers: "call" | "run" | "estimate";
  origin?: Omit<Origin, "reason"> & { reason?: string };
  /** The id by which Cursor bills the call. */
  agentId?: string;
}

export class Meter {
  readonly budget: Budget;
  readonly log: Log;
  readonly #ledger: string;

  constructor(ledger: string, budget: Budget, log: Log) {
    this.budget = budget;
    this.log = log;
    this.#ledger = ledger;
  }

  /** Throws `budget-spent` if no further model call may be made. Otherwise it returns the warnings to show the user. */
  admit(request: Pick<ResolvedRequest, "client" | "kind" | "purpose"> & { model: PricedModel }): string[] {
    const refusal = this.budget.refusal();
    if (refusal) throw refusal;
    // A host makes these calls out of the user's sight, where the one warning of the day would be wasted.
    if (request.kind === "title" || request.kind === "side" || request.purpose === "summary") return [];
    return this.takeWarnings(request.model, request.client);
  }

  takeWarnings(model: PricedModel, client: string | undefined): string[] {
    const warnings = this.budget.takeWarnings(billedAs(model), client);
    for (const warning of warnings) this.log("warn", warning, { client });
    return warnings;
  }

  /** Adds the call to the ledger, and returns its usage with the list price, if that is known. */
  record({ model, usage: tokens, covers, origin, agentId }: MeteredCall): Usage {
    const name = billedAs(model);
    const cost = tokens.cost ?? (covers === "call" ? costOf : costOfTotal)(name, tokens);
    const usage = cost === undefined ? tokens : { ...tokens, cost };
    // Only a single call's input says how full the window is.
    const window = covers === "call" ? model.window : undefined;
    const estimated = covers === "estimate" || undefined;
    if (!recordCall(this.#ledger, { ...origin, agent: agentId, model: name, window, ...usage, estimated })) {
      this.log("warn", "could not record a model call", { model: name, usage });
      this.budget.addUnrecorded(cost ?? 0);
    }
    return usage;
  }
}
