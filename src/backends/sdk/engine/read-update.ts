// Reads what the SDK reports about a run: its live updates, and the stored turn for the tools that those leave out.
import type { AgentMessage, InteractionUpdate, TokenUsage, ToolCall } from "@cursor/sdk";
import { z } from "zod";
import type { Usage } from "../../../contract/step.ts";
import { type CursorToolCall, HOUSEKEEPING, readCursorToolCall } from "../../shared/cursor-tool-call.ts";
import { type EngineEvent, TOOL_SERVER } from "../protocol.ts";

/** The host's tools, and those of Cursor's that only keep notes. Any other acts on a machine or on the empty tree. */
const HARMLESS_TOOLS = new Set(["mcp", "updateTodos", "createPlan"]);

const storedTurn = z.object({
  agentConversationTurn: z.object({
    userMessage: z.object({ text: z.string().optional() }).optional(),
    steps: z.array(z.object({ toolCall: z.record(z.string(), z.unknown()).optional() })).default([]),
  }),
});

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
    case "model-call-completed":
      return { type: "model-call-ended", usage: toUsage(update.usage) };
    case "turn-ended":
      return update.usage && { type: "run-totalled", usage: toUsage(update.usage) };
    default:
      return undefined;
  }
}

/** The name of a tool that has started although the run may use only the host's tools. */
export function forbiddenToolIn(update: InteractionUpdate, webSearch = false): string | undefined {
  if (update.type !== "tool-call-started") return undefined;
  const tool: string = update.toolCall.type;
  return HARMLESS_TOOLS.has(tool) || (webSearch && tool === "webSearch") ? undefined : tool;
}

/** The start or end of a tool that is not the host's. */
export function cursorToolCallIn(
  update: InteractionUpdate,
  hostTools: ReadonlySet<string>,
): CursorToolCall | undefined {
  if (update.type !== "tool-call-started" && update.type !== "tool-call-completed") return undefined;
  if (hostToolIn(update.toolCall, hostTools)) return undefined;
  const { type: tool, args, result } = update.toolCall;
  const call = { id: update.callId, tool, args };
  if (update.type === "tool-call-started") return { ...call, state: "running" };
  return result?.status === "error"
    ? { ...call, state: "failed", result: result.error }
    : { ...call, state: "done", result: result?.value };
}

export function isExploringSubagent(call: ToolCall): boolean {
  return call.type === "task" && call.args.subagentType?.kind === "explore";
}

/** One of the user's own MCP servers may have a tool of the same name, so the server is checked too. */
function hostToolIn(call: ToolCall, hostTools: ReadonlySet<string>): string | undefined {
  if (call.type !== "mcp") return undefined;
  const { providerIdentifier = TOOL_SERVER, toolName = "" } = call.args;
  return providerIdentifier === TOOL_SERVER && hostTools.has(toolName) ? toolName : undefined;
}

/**
 * The SDK sends no update for some of Cursor's tools, its web tools among them, but they are in the stored turn. This
 * gives the calls made since `prompt` was sent, of the tools that are not in `reported`.
 */
export function unreportedCalls(history: AgentMessage[], prompt: string, reported: Set<string>): CursorToolCall[] {
  const calls: Record<string, unknown>[] = [];
  // A steer may have opened further turns, so the search goes back to the turn that the prompt opened.
  for (const { message } of history.toReversed()) {
    const turn = storedTurn.safeParse(JSON.parse(JSON.stringify(message))).data?.agentConversationTurn;
    calls.unshift(...(turn?.steps ?? []).flatMap(({ toolCall }) => (toolCall ? [toolCall] : [])));
    if (turn?.userMessage?.text !== prompt) continue;
    // The SDK reports every MCP call as it happens, and those to the host's tools are to get no card at all.
    return calls
      .map((call, index) => readCursorToolCall(`stored-${index}`, call, true))
      .filter(({ tool }) => tool !== "mcp" && !reported.has(tool) && !HOUSEKEEPING.has(tool));
  }
  return [];
}

export function toUsage(tokens: Omit<TokenUsage, "totalTokens">): Usage {
  return {
    input: tokens.inputTokens,
    output: tokens.outputTokens,
    cacheRead: tokens.cacheReadTokens,
    cacheWrite: tokens.cacheWriteTokens,
    reasoning: tokens.reasoningTokens ?? 0,
  };
}
