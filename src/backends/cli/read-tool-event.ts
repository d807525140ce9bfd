// Judges the CLI's reports of tool calls. They are never replayed: the host's calls come through the relay.
import { z } from "zod";
import { SERVER_NAME } from "./relay/protocol.ts";

export type ToolNews =
  /** A tool outside the host that may change something has started. */
  | { type: "native-tool"; kind: string }
  /** One that only reads got past the deny rules. */
  | { type: "native-read"; kind: string }
  | { type: "call-failed"; name?: string }
  | { type: "call-refused" };

const SUFFIX = "ToolCall";
/** These only keep notes, or tell of our own tools. */
const INERT = new Set(["getMcpTools", "listMcpResources", "updateTodos", "readTodos", "createPlan", "await"]);
const READING = new Set([
  "read",
  "ls",
  "glob",
  "grep",
  "semSearch",
  "readLints",
  "readMcpResource",
  "webSearch",
  "webFetch",
]);

const text = z.string().optional().catch(undefined);
const details = z
  .object({
    name: text,
    args: z.object({ providerIdentifier: text, toolName: text }).optional().catch(undefined),
    result: z.record(z.string(), z.unknown()).optional().catch(undefined),
  })
  .catch({});

/** A kind that we have never heard of counts as one that changes things. */
export function readToolEvent(hasEnded: boolean, toolCall: Record<string, unknown>): ToolNews | undefined {
  const key = Object.keys(toolCall).find((name) => name.endsWith(SUFFIX)) ?? "function";
  const { name = "unknown", args, result = {} } = details.parse(toolCall[key]);
  const kind = key === "function" ? name : key.slice(0, -SUFFIX.length);
  if (INERT.has(kind)) return undefined;
  if (READING.has(kind)) return "success" in result ? { type: "native-read", kind } : undefined;
  if (kind !== "mcp") return { type: "native-tool", kind };

  // The CLI may put the server's origin in front of its name.
  const server = args?.providerIdentifier ?? SERVER_NAME;
  if (server !== SERVER_NAME && !server.endsWith(`-${SERVER_NAME}`))
    return { type: "native-tool", kind: `MCP server ${server}` };
  if (!hasEnded || "success" in result) return undefined;
  return "rejected" in result ? { type: "call-refused" } : { type: "call-failed", name: args?.toolName };
}
