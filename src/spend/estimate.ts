import type { RunEvent, RunRequest } from "../contract/ports.ts";
import { type ContentPart, textOf, type Usage } from "../contract/step.ts";
import { estimateTokens } from "../contract/tokens.ts";
import { NO_USAGE, sumOf } from "../contract/usage.ts";
import { billedAs, costOf } from "../models/facts.ts";

/**
 * What a run has cost so far, for a backend that reports tokens only when a run ends. Without it, a model that never
 * stops calling tools would never reach the budget. It errs low: it knows neither Cursor's own prompt nor the earlier
 * turns, and it takes everything that an earlier call has read to come from the cache.
 */
export class RunEstimate {
  readonly #model: string;
  readonly #openTools = new Set<string>();
  #total: Usage = { ...NO_USAGE, cost: 0 };
  #calls = 0;
  /** In tokens: what the model call under way reads from the cache, reads anew, and has written. */
  #cached = 0;
  #fresh: number;
  #written = 0;

  constructor({ model, prompt, instructions = "" }: RunRequest) {
    this.#model = billedAs(model);
    this.#fresh = estimateTokens(instructions) + estimateTokens(prompt.text);
  }

  addEvent(event: RunEvent): void {
    if (event.type === "text" || event.type === "thinking") this.#written += estimateTokens(event.delta);
    if (event.type === "call") this.#startTool(event.id, JSON.stringify(event.input ?? {}));
    if (event.type !== "card") return;
    const { id, subject, state, output } = event.card;
    if (!this.#openTools.has(id)) this.#startTool(id, subject);
    if (state !== "running") this.addResult(id, [{ type: "text", text: output }]);
  }

  addResult(id: string, content: ContentPart[]): void {
    this.#openTools.delete(id);
    this.#fresh += estimateTokens(textOf(content));
  }

  /**
   * The estimate, at the moments when all tools have finished and another model call is about to begin. There is none
   * after the first call, since a backend that does report each call is about to do so.
   */
  betweenCalls(): Usage | undefined {
    return this.#calls > 1 && this.#openTools.size === 0 ? this.#total : undefined;
  }

  /** A tool that starts while no other is open marks the end of a model call. */
  #startTool(id: string, input: string): void {
    this.#written += estimateTokens(input);
    if (this.#openTools.size === 0) this.#endCall();
    this.#openTools.add(id);
  }

  #endCall(): void {
    const call = { ...NO_USAGE, input: this.#cached + this.#fresh, cacheRead: this.#cached, output: this.#written };
    this.#total = sumOf(this.#total, { ...call, cost: costOf(this.#model, call) });
    this.#calls++;
    this.#cached = call.input;
    this.#fresh = this.#written;
    this.#written = 0;
  }
}
