// OpenCode tells its hooks which session and agent a request is for, but does not tell the model. So a hook adds headers.

export interface RequestLabels {
  sessionId?: string;
  agent?: string;
  /** A `side` request shares a session's history without adding to it, as OpenCode 2's `/btw` does. */
  kind: "chat" | "title" | "summary" | "side";
}

const KINDS: RequestLabels["kind"][] = ["chat", "title", "summary", "side"];

export function toHeaders({ sessionId, agent, kind }: Required<RequestLabels>): Record<string, string> {
  return { "x-anycursor-session": sessionId, "x-anycursor-agent": agent, "x-anycursor-kind": kind };
}

/** A request with no labels belongs to no session. `opencode agent create` makes one. */
export function fromHeaders(headers: Record<string, string | undefined> = {}): RequestLabels {
  return {
    sessionId: headers["x-anycursor-session"],
    agent: headers["x-anycursor-agent"],
    kind: KINDS.find((kind) => kind === headers["x-anycursor-kind"]) ?? "chat",
  };
}
