// What every run needs, whether it serves a conversation or a side call.
import type { Backend, Log, Origin, ResolvedRequest } from "../contract/ports.ts";
import type { OutputEvent } from "../contract/step.ts";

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
