// Judges the CLI's reports of tool calls. They are never replayed: the calls for the host come through the relay.
import { z } from "zod";
import { type CursorToolCall, HOUSEKEEPING, readCursorToolCall } from "../shared/cursor-tool-call.ts";
import { SERVER_NAME } from "./relay/protocol.ts";

export type ToolEvent =
  /** One of Cursor's own tools, which this run may use. */
  | { type: "cursor-tool"; call: CursorToolCall }
  /** One that this run may not use, and that may change something, has started. */
  | { type: "forbidden-tool"; tool: string }
  /** One that only reads got past the deny rules. */
  | { type: "forbidden-read"; tool: string }
  /** These three are about a call of a host tool. */
  | { type: "call-failed"; name?: string }
  | { type: "call-refused" }
  | { type: "result-hidden" };

/** Which of Cursor's own tools a run may use. */
export type CursorToolAccess = "all" | "web-search" | "none";

type ReportedToolCall = ReturnType<typeof readCursorToolCall>;

/** These neither read nor change anything of the user's. */
const HARMLESS = new Set(["updateTodos", "createPlan", "askQuestion"]);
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
const mcpArgs = z.object({ providerIdentifier: text, serverIdentifier: text, toolName: text }).catch({});
const writtenToFile = z.object({ text: z.object({ outputLocation: z.object({}) }) });
const mcpResult = z.object({ content: z.array(z.unknown()) }).catch({ content: [] });

export class ToolReader {
  readonly #access: CursorToolAccess;
  /** The arguments of the calls under way, by their id. The report of a call's end may lack them. */
  readonly #running = new Map<string, unknown>();

  constructor(access: CursorToolAccess) {
    this.#access = access;
  }

  get isAnyRunning(): boolean {
    return this.#running.size > 0;
  }

  read(id: string, toolCall: Record<string, unknown>, hasEnded: boolean): ToolEvent | undefined {
    const report = readCursorToolCall(id, toolCall, hasEnded);
    const call = { ...report, args: report.args ?? this.#running.get(id) };
    if (hasEnded) this.#running.delete(id);
    else this.#running.set(id, call.args);
    if (call.tool !== "mcp") return this.#judgeCursorTool(call, call.tool);

    const { providerIdentifier, serverIdentifier, toolName } = mcpArgs.parse(call.args);
    const server = providerIdentifier ?? serverIdentifier;
    // It may be a call of ours. Taking a failure for one costs a restart at most, whereas a refusal would end the turn.
    if (server === undefined) return call.outcome === "error" ? { type: "call-failed" } : undefined;
    // The CLI may put the server's origin in front of its name.
    const isOurs = server === SERVER_NAME || server.endsWith(`-${SERVER_NAME}`);
    return isOurs ? judgeHostTool(call, toolName) : this.#judgeCursorTool(call, `MCP server ${server}`);
  }

  /** A tool that we have never heard of counts as one that changes things. */
  #judgeCursorTool(call: ReportedToolCall, label: string): ToolEvent | undefined {
    const { tool, outcome } = call;
    if (HOUSEKEEPING.has(tool)) return undefined;
    const isAllowed = this.#access === "all" || (this.#access === "web-search" && tool === "webSearch");
    if (isAllowed) return { type: "cursor-tool", call };
    if (HARMLESS.has(tool)) return undefined;
    if (READING.has(tool)) return outcome === "success" ? { type: "forbidden-read", tool } : undefined;
    return { type: "forbidden-tool", tool: label };
  }
}

function judgeHostTool({ state, outcome, result }: ReportedToolCall, name: string | undefined): ToolEvent | undefined {
  if (state === "running") return undefined;
  if (outcome === "rejected" || outcome === "permissionDenied") return { type: "call-refused" };
  if (outcome !== "success") return { type: "call-failed", name };
  const isHidden = mcpResult.parse(result).content.some((part) => writtenToFile.safeParse(part).success);
  return isHidden ? { type: "result-hidden" } : undefined;
}
