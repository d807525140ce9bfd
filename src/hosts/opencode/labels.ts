// OpenCode tells its hooks which session and agent a request is for, but does not tell the model. So a hook adds headers.
import { type Purpose, PURPOSES } from "../../contract/purpose.ts";

export interface RequestLabels {
  sessionId?: string;
  agent?: string;
  purpose: Purpose;
}

export function toHeaders({ sessionId, agent, purpose }: Required<RequestLabels>): Record<string, string> {
  return { "x-anycursor-session": sessionId, "x-anycursor-agent": agent, "x-anycursor-purpose": purpose };
}

/** A request with no labels belongs to no session. `opencode agent create` makes one. */
export function fromHeaders(headers: Record<string, string | undefined> = {}): RequestLabels {
  return {
    sessionId: headers["x-anycursor-session"],
    agent: headers["x-anycursor-agent"],
    purpose: PURPOSES.find((purpose) => purpose === headers["x-anycursor-purpose"]) ?? "chat",
  };
}
