// Decides what follows a run that failed before any output.
import type { BridgeError } from "../contract/errors.ts";
import type { Constraints } from "../contract/ports.ts";
import type { OpenRecord } from "../contract/records.ts";
import { constrain, type Plan, planCatchUp } from "./plan.ts";

/** All that the decision rests on. */
export interface FailedAttempt {
  plan: Plan;
  error: BridgeError;
  record: OpenRecord;
  constraints: Constraints;
  /** The run went on from where a stopped one had got to. */
  startedAtStop: boolean;
  /** The history has an image, or one of Cursor's own tools may have read one. */
  mayHaveImage: boolean;
  droppedImages: boolean;
  /** The request has a retry left for this kind of error. */
  mayRetry: boolean;
  /** An earlier step with this request failed, so the host has come back with it. */
  hasFailedBefore: boolean;
  /** What the last message did on a throw-away agent: after this attempt, or after an earlier one. */
  probe: "untried" | "failed" | "just worked" | "worked";
}

export type Recovery = { discardsAgent: boolean } & (
  | { next: "give up" | "probe" }
  /** `retry` uses up one of the request's retries, and the others do not. */
  | { next: "retry" | "try again" | "drop images" | "blame checkpoint"; plan: Plan }
);

export function recover(attempt: FailedAttempt): Recovery {
  const { plan: failed, error, record, constraints, probe } = attempt;
  const reason = `the last attempt failed (${error.code})`;
  const isNewAgent = failed.action === "rebuild" || failed.action === "fork";
  const rebuild: Plan = { action: "rebuild", reason };
  const again = isNewAgent ? { ...failed, reason } : constrain(planCatchUp(record, reason), record, constraints);
  // A new agent that never said a word is worth nothing, and the conversation's older one is still stored.
  const discardsAgent = isNewAgent || error.code === "agent-lost";
  const giveUp: Recovery = { next: "give up", discardsAgent };

  if (error.suspect === "image") {
    const plan = planWithoutImages(attempt, again);
    return plan ? { next: "drop images", plan, discardsAgent } : giveUp;
  }
  const worksElsewhere = probe === "worked" || probe === "just worked";
  if (attempt.mayRetry && !worksElsewhere) return { next: "retry", plan: again, discardsAgent };
  if (failed.action === "rebuild") return giveUp;
  if (error.code === "agent-lost") return { next: "try again", plan: rebuild, discardsAgent };

  const isRefusal = error.suspect === "agent-state";
  const isBreakdown = error.code === "service-failed" || error.code === "cli-stopped";
  if (!isRefusal && !isBreakdown) return giveUp;
  // Cursor may not take the state that a stopped run left, and the turn's start is far cheaper than a rebuild.
  if (attempt.startedAtStop && (isRefusal || probe === "worked")) {
    return { next: "try again", plan: fromTurnStart(again), discardsAgent };
  }
  const isFromCheckpoint = record.turn.start === "rewind";
  if (!(isRefusal && isFromCheckpoint) && !worksElsewhere) {
    // A breakdown is mostly an outage, and is looked into only once the host has come back with the request.
    const isSuspicious = isRefusal || isFromCheckpoint || attempt.hasFailedBefore;
    return isSuspicious && probe === "untried" ? { next: "probe", discardsAgent } : giveUp;
  }
  // The outage may have ended just now.
  if (isBreakdown && probe === "just worked") return { next: "try again", plan: again, discardsAgent };
  return isFromCheckpoint
    ? { next: "blame checkpoint", plan: rebuild, discardsAgent }
    : { next: "try again", plan: rebuild, discardsAgent: true };
}

/** The image is most likely in this turn, so the agent first goes back to the turn's start, where it can. */
function planWithoutImages(attempt: FailedAttempt, again: Plan): Plan | undefined {
  const { plan: failed, record, constraints, droppedImages } = attempt;
  if (!attempt.mayHaveImage || (droppedImages && failed.action === "rebuild")) return undefined;
  const reason = "the model's provider refused an image as too large";
  const canGoBack = constraints.canRewind && (record.turn.checkpoint !== undefined || record.turn.kept === 0);
  return droppedImages || !canGoBack ? { action: "rebuild", reason } : fromTurnStart({ ...again, reason });
}

function fromTurnStart(plan: Plan): Plan {
  return plan.action === "catch-up" ? { ...plan, mustGoBack: true } : plan;
}
