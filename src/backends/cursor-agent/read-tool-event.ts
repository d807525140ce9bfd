// Judges the CLI's reports of tool calls. They are never replayed: the host's calls come through the relay.
import { z } from "zod";
import { HOUSEKEEPING, type NativeCall } from "../shared/native-call.ts";
import { SERVER_NAME } from "./relay/protocol.ts";

export type ToolNews =
  /** One of Cursor's own tools, in a run that may use them. */
  | { type: "own-tool"; call: NativeCall }
  /** A tool outside the host that may change something has started. */
  | { type: "native-tool"; kind: string }
  /** One that only reads got past the deny rules. */
  | { type: "native-read"; kind: string }
  | { type: "call-failed"; name?: string }
  | { type: "call-refused" };

const NOTE_KEEPING = new Set(["updateTodos", "createPlan"]);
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
const mcpArgs = z.object({ providerIdentifier: text, toolName: text }).catch({});

/** A kind that we have never heard of counts as one that changes things. */
export function readToolEvent(call: NativeCall & { outcome?: string }, hasOwnTools: boolean): ToolNews | undefined {
  const { tool, outcome } = call;
  const { providerIdentifier: server = SERVER_NAME, toolName } = mcpArgs.parse(call.args);
  // The CLI may put the server's origin in front of its name.
  if (tool === "mcp" && (server === SERVER_NAME || server.endsWith(`-${SERVER_NAME}`))) {
    if (call.state === "running" || outcome === "success") return undefined;
    return outcome === "rejected" ? { type: "call-refused" } : { type: "call-failed", name: toolName };
  }
  if (HOUSEKEEPING.has(tool)) return undefined;
  if (hasOwnTools) return { type: "own-tool", call };
  if (NOTE_KEEPING.has(tool)) return undefined;
  if (READING.has(tool)) return outcome === "success" ? { type: "native-read", kind: tool } : undefined;
  return { type: "native-tool", kind: tool === "mcp" ? `MCP server ${server}` : tool };
}
