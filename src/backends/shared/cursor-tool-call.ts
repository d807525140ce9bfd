import { z } from "zod";
import type { Card } from "../../contract/step.ts";

/** A report of one of Cursor's own tools. `result` is what it gave, or why it failed. */
export interface CursorToolCall extends Pick<Card, "id" | "tool" | "state"> {
  args: unknown;
  result?: unknown;
}

const SUFFIX = "ToolCall";
/** Cursor's housekeeping, which does nothing that a user would want to see. */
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
  // A command's `failure` is its exit code, which the SDK reports as a result like any other.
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
