// Decides what a step tries next when a run has failed before any output.
//
// A rebuild sends the whole history again, so an old agent is replaced only on evidence that its state is the cause.
// There are three kinds of evidence: the backend says that the state is lost; the first send from a checkpoint is
// refused for a reason that we do not know; or the same message works on a throw-away agent while it fails on this one.
import type { BridgeError } from "../contract/errors.ts";
import { constrain, type Plan, planCatchUp } from "./plan.ts";
import { composePrompt } from "./prompt.ts";
import type { Retries } from "./retries.ts";
import { probe } from "./side-call.ts";
import type { StepInput, Turn } from "./turn.ts";

export class Recovery {
  /** True once a provider has refused an image, so that the rest of the step leaves images out. */
  dropsImages = false;
  /** True if the step is rebuilding because a checkpoint was refused. */
  blamesCheckpoint = false;
  readonly #step: StepInput;
  readonly #retries: Retries;
  readonly #signal: AbortSignal;
  #worksElsewhere = false;

  constructor(step: StepInput, retries: Retries, signal: AbortSignal) {
    this.#step = step;
    this.#retries = retries;
    this.#signal = signal;
  }

  /** The plan to try after `failed`. It throws the error if there is none. */
  async next(turn: Turn, failed: Plan, error: BridgeError): Promise<Plan> {
    const reason = `the last attempt failed (${error.code})`;
    const isNewAgent = failed.action === "rebuild" || failed.action === "fork";
    const rebuild: Plan = { action: "rebuild", reason };
    const again = isNewAgent
      ? { ...failed, reason }
      : constrain(planCatchUp(turn.record, reason), turn.record, this.#step.constraints);
    // A new agent that never said a word is worth nothing, and the conversation's older one is still stored.
    if (isNewAgent || error.code === "agent-lost") turn.discard = true;

    if (error.suspect === "image") return this.#withoutImages(turn, failed, again, error);
    if (!this.#worksElsewhere && (await this.#retries.allow(error.code, this.#signal))) return again;
    if (failed.action === "rebuild") throw error;
    if (error.code === "agent-lost") return rebuild;

    const isFromCheckpoint = turn.record.rewinding === true;
    const isRefusal = error.suspect === "agent-state";
    const isBreakdown = error.code === "service-failed" || error.code === "cli-stopped";
    if (!isRefusal && !isBreakdown) throw error;
    if (!(isRefusal && isFromCheckpoint) && !this.#worksElsewhere) {
      // A breakdown is mostly an outage, and is looked into only once the host has come back with the request.
      const isSuspicious = isRefusal || isFromCheckpoint || this.#retries.hasFailedBefore;
      const works = isSuspicious && (await this.#probe());
      // An interrupted step carries out no further plan, and must end as aborted rather than with this error.
      if (this.#signal.aborted) return again;
      if (!works) throw error;
      // The outage may have ended just now.
      if (isBreakdown) return again;
    }
    if (isFromCheckpoint) this.blamesCheckpoint = true;
    else turn.discard = true;
    return rebuild;
  }

  /** The image is most likely in this turn, so the agent first goes back to the turn's start, where it can. */
  #withoutImages(turn: Turn, failed: Plan, again: Plan, error: BridgeError): Plan {
    const reason = "the model's provider refused an image as too large";
    const { history, request } = this.#step;
    const hasImage = history.messages.some(({ content }) => content.some(({ type }) => type === "image"));
    // One of Cursor's own tools may have read an image that the history does not show.
    if (!hasImage && !request.cursorTools) throw error;
    const hadDropped = this.dropsImages;
    this.dropsImages = true;
    if (hadDropped && failed.action === "rebuild") throw error;
    const { checkpoint, kept } = turn.record;
    const canGoBack = this.#step.constraints.canRewind && (checkpoint !== undefined || kept === 0);
    if (hadDropped || !canGoBack) return { action: "rebuild", reason };
    turn.record = { ...turn.record, rewinding: true };
    return { ...again, reason };
  }

  async #probe(): Promise<boolean> {
    const { context, request, history } = this.#step;
    const message = history.messages.slice(0, history.length).findLast(({ role }) => role === "user");
    if (this.#retries.hasProbed || !message || this.#signal.aborted) return false;
    this.#retries.hasProbed = true;
    const prompt = composePrompt([message], { kind: "rebuild", firstUnsent: 0, room: 0 });
    this.#worksElsewhere = await probe({ context, request, signal: this.#signal }, prompt, history.turnId);
    if (!this.#worksElsewhere) this.#retries.failedRuns++;
    return this.#worksElsewhere;
  }
}
