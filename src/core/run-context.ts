// What every run needs, whether it serves a conversation or a side call.
import type { Backend, Constraints, Log, Origin, ResolvedRequest } from "../contract/ports.ts";
import type { OutputEvent } from "../contract/step.ts";
import type { Briefing } from "./briefing.ts";
import type { History } from "./history.ts";

export interface RunContext {
  backend: Backend;
  log: Log;
  /** Ids of the models that have been seen to announce how many calls they make. */
  countingModels: Set<string>;
}

export const warning = (text: string): OutputEvent => ({ type: "activity", kind: "warning", text });

/** Throws if another model call must not be made, as when the budget is spent. */
export function admit({ backend }: RunContext, request: ResolvedRequest): OutputEvent[] {
  return (backend.admit?.(request) ?? []).map(warning);
}

export function originOf(request: ResolvedRequest, why: Pick<Origin, "action" | "reason" | "turn" | "resent">): Origin {
  const { client, purpose = "chat", sessionLabel, sessionId } = request;
  const project = request.project ?? request.workspace;
  return { client, project, session: request.parentSession ?? sessionLabel ?? sessionId, purpose, ...why };
}

/** What a step brings to the turn. The turn keeps none of it, so a parked turn does not keep the history in memory. */
export interface StepInput {
  context: RunContext;
  request: ResolvedRequest;
  history: History;
  briefing: Briefing;
  constraints: Constraints;
  /** True if the backend keeps checkpoints. It goes on doing so when this process has stopped using them, for the next one. */
  keepsCheckpoints: boolean;
}
