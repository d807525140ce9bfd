import type { InteractionUpdate, ToolCall } from "@cursor/sdk";
import type { NativeCall } from "../../shared/native-call.ts";
import type { EngineEvent } from "../protocol.ts";

/** The MCP server under which the SDK offers custom tools. */
export const TOOL_SERVER = "custom-user-tools";
/** Cursor's own tools that only keep notes. Any other one acts on a machine, or reports on an empty tree. */
const INERT = new Set(["mcp", "updateTodos", "createPlan"]);

export function nativeToolIn(update: InteractionUpdate): string | undefined {
  return update.type === "tool-call-started" && !INERT.has(update.toolCall.type) ? update.toolCall.type : undefined;
}

/** The start or end of a tool that is not the host's. */
export function nativeCallIn(update: InteractionUpdate, hostTools: ReadonlySet<string>): NativeCall | undefined {
  if (update.type !== "tool-call-started" && update.type !== "tool-call-completed") return undefined;
  if (hostToolIn(update.toolCall, hostTools)) return undefined;
  const { type: tool, args, result } = update.toolCall;
  const call = { id: update.callId, tool, args };
  if (update.type === "tool-call-started") return { ...call, state: "running" };
  return result?.status === "error"
    ? { ...call, state: "failed", result: result.error }
    : { ...call, state: "done", result: result?.value };
}

/** One of the user's own MCP servers may have a tool of the same name. */
function hostToolIn(call: ToolCall, hostTools: ReadonlySet<string>): string | undefined {
  if (call.type !== "mcp") return undefined;
  const { providerIdentifier = TOOL_SERVER, toolName = "" } = call.args;
  return providerIdentifier === TOOL_SERVER && hostTools.has(toolName) ? toolName : undefined;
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
      const name = hostToolIn(update.toolCall, hostTools);
      if (update.type === "tool-call-started") return name ? undefined : { type: "call-elsewhere" };
      return name ? { type: "call-named", id: update.callId, name } : undefined;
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
