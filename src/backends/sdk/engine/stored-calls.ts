// The SDK reports only some of Cursor's tools while they run. The rest, its web tools among them, are in the stored turn.
import type { AgentMessage } from "@cursor/sdk";
import { z } from "zod";
import { HOUSEKEEPING, type NativeCall, readNativeCall } from "../../shared/native-call.ts";

const storedTurn = z.object({
  agentConversationTurn: z.object({
    userMessage: z.object({ text: z.string().optional() }).optional(),
    steps: z.array(z.object({ toolCall: z.record(z.string(), z.unknown()).optional() })).default([]),
  }),
});

/** The calls made since `prompt` was sent, of the tools that are not in `reported`. */
export function unreportedCalls(history: AgentMessage[], prompt: string, reported: Set<string>): NativeCall[] {
  const calls: Record<string, unknown>[] = [];
  // A message passed into the run may have opened further turns.
  for (const { message } of history.toReversed()) {
    const turn = storedTurn.safeParse(JSON.parse(JSON.stringify(message))).data?.agentConversationTurn;
    calls.unshift(...(turn?.steps ?? []).flatMap(({ toolCall }) => (toolCall ? [toolCall] : [])));
    if (turn?.userMessage?.text !== prompt) continue;
    return calls
      .map((call, index) => readNativeCall(`stored-${index}`, call, true))
      .filter(({ tool }) => !reported.has(tool) && !HOUSEKEEPING.has(tool));
  }
  return [];
}
