import { z } from "zod";
import type { Card } from "../../contract/step.ts";

/** A report of one of Cursor's own tools. `result` is what it gave, or why it failed. */
export interface CursorToolCall extends Pick<Card, "id" | "tool" | "state"> {
  args: unknown;
  result?: unknown;
}

const SUFFIX = "ToolCall";
/** Tools with which Cursor only looks things up for itself. They get no card, since they would tell the user nothing. */
export const HOUSEKEEPING = new Set(["getMcpTools", "listMcpResources", "readTodos", "await"]);

const details = z
  .object({
    name: z.string().optional().catch(undefined),
    args: z.unknown().optional(),
    arguments: z.unknown().optional(),
    result: z.record(z.string(), z.unknown()).optional().catch(undefined),
  })
  .catch({});

/** Reads `{ <tool>ToolCall: { args, result: { <outcome>: … } } }`, the form of the CLI's events and of stored turns. */
export function readCursorToolCall(
  id: string,
  toolCall: Record<string, unknown>,
  hasEnded: boolean,
): CursorToolCall & { outcome?: string } {
  const key = Object.keys(toolCall).find((name) => name.endsWith(SUFFIX)) ?? "function";
  const { name = "unknown", args, arguments: functionArgs, result = {} } = details.parse(toolCall[key]);
  const outcome =
    "success" in result ? "success" : Object.keys(result).find((kind) => typeof result[kind] === "object");
  // For a command, `failure` only means an exit code other than 0. The SDK reports that as a normal result, so we do too.
  const isDone = outcome === undefined || outcome === "success" || (outcome === "failure" && key === `shell${SUFFIX}`);
  return {
    id,
    tool: key === "function" ? name : key.slice(0, -SUFFIX.length),
    args: args ?? functionArgs,
    state: hasEnded ? (isDone ? "done" : "failed") : "running",
    outcome,
    result: outcome && (isDone ? result[outcome] : { reason: outcome, ...Object(result[outcome]) }),
  };
}
