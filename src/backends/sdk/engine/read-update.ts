import type { InteractionUpdate } from "@cursor/sdk";
import type { EngineEvent } from "../protocol.ts";

/** Cursor's own tools that only keep notes. Any other one acts on a machine, or reports on an empty tree. */
const INERT = new Set(["mcp", "updateTodos", "createPlan"]);

export function nativeToolIn(update: InteractionUpdate): string | undefined {
  return update.type === "tool-call-started" && !INERT.has(update.toolCall.type) ? update.toolCall.type : undefined;
}

/** The event that an SDK update amounts to, if any. Calls to the host's tools come by callback instead. */
export function readUpdate(update: InteractionUpdate, hostTools: ReadonlySet<string>): EngineEvent | undefined {
  switch (update.type) {
    case "text-delta":
      return { type: "text", delta: update.text };
    case "thinking-delta":
      return { type: "thinking", delta: update.text };
    case "tool-requests-listed":
      return { type: "calls-listed", count: update.callCount };
    case "partial-tool-call":
    case "tool-call-started": {
      const name = update.toolCall.type === "mcp" ? update.toolCall.args.toolName : undefined;
      const isHosts = name !== undefined && hostTools.has(name);
      if (update.type === "tool-call-started") return isHosts ? undefined : { type: "call-elsewhere" };
      return isHosts ? { type: "call-named", id: update.callId, name } : undefined;
    }
    case "model-call-completed": {
      const { inputTokens: input, outputTokens: output, cacheReadTokens, cacheWriteTokens } = update.usage;
      const reasoning = update.usage.reasoningTokens ?? 0;
      return {
        type: "model-call-ended",
        usage: { input, output, cacheRead: cacheReadTokens, cacheWrite: cacheWriteTokens, reasoning },
      };
    }
    default:
      return undefined;
  }
}
