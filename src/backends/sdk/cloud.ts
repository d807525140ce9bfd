// Cloud agents as the host's process sees them: each call is one question to the engine.
import type { CloudAgents, CloudMessage, CloudRun } from "../../contract/cloud.ts";

export type CloudCall =
  | { action: "send"; message: CloudMessage }
  | { action: "list-runs"; agentId: string }
  | { action: "read" | "cancel"; run: CloudRun };

export function cloudAgentsOver(ask: <Result>(call: CloudCall) => Promise<Result>): CloudAgents {
  return {
    send: (message) => ask({ action: "send", message }),
    listRuns: (agentId) => ask({ action: "list-runs", agentId }),
    read: (run) => ask({ action: "read", run }),
    cancel: (run) => ask({ action: "cancel", run }),
  };
}
