// An agent file is written for its client's own vendor, and can name a model that the account lacks. A refusal would end
// that subagent where the user does not see why, so it runs on another model and the user is told.
import type { HostBridge } from "../../bridge.ts";
import { findModel, type ModelInfo } from "../../models/select.ts";
import { withoutControlCodes } from "../../system/redact.ts";

const LONGEST_ID = 100;

export class Substitutes {
  readonly #bridge: HostBridge;
  readonly #choose: (lacking: string) => ModelInfo;
  readonly #told = new Set<string>();

  constructor(bridge: HostBridge, choose: (lacking: string) => ModelInfo) {
    this.#bridge = bridge;
    this.#choose = choose;
  }

  /** Undefined if the account has the model. Only the first answer for each model has a warning. */
  for(wanted: string): { model: string; warning?: string } | undefined {
    if (findModel(this.#bridge.catalog.read().models, wanted)) return undefined;
    const { id: model } = this.#choose(wanted);
    const shown = withoutControlCodes(wanted.slice(0, LONGEST_ID));
    if (this.#told.has(shown)) return { model };
    this.#told.add(shown);
    return { model, warning: `A subagent asked for ${shown}, which your Cursor account lacks. It ran on ${model}.` };
  }
}
