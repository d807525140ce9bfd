import { once } from "node:events";
import { type CallToolResult, ProtocolError, Server, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { toBridgeError } from "../../contract/errors.ts";
import type { Caller } from "../../delegation/contract.ts";
import { delegate } from "../../delegation/delegate.ts";
import { describeCancellation, describeOutcome, isFailure } from "../../delegation/describe.ts";
import { TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA } from "../../delegation/tool.ts";
import { VERSION } from "../../system/installation.ts";
import { withCaller } from "../../delegation/process-caller.ts";

const INVALID_PARAMS = -32_602;
/** Clients give up on a call that shows no progress, commonly after 60 s. */
const STILL_WORKING_MS = 15_000;
const TOOL = {
  name: TOOL_NAME,
  description: TOOL_DESCRIPTION,
  inputSchema: TOOL_SCHEMA,
  annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
};

export function serveMcp(folder: string): Promise<void> {
  return withCaller({ folder, client: "mcp" }, async (caller) => {
    const calls = new Set<Promise<unknown>>();
    const connection = serveStdio(() => {
      // The low-level server, so that the arguments are checked as for every other caller.
      const server = new Server({ name: "anycursor", version: VERSION }, { capabilities: { tools: {} } });
      server.setRequestHandler("tools/list", () => ({ tools: [TOOL] }));
      server.setRequestHandler("tools/call", ({ params }, context) => {
        if (params.name !== TOOL_NAME) throw new ProtocolError(INVALID_PARAMS, `The only tool is ${TOOL_NAME}.`);
        const call = callTool(params.arguments ?? {}, context, caller);
        calls.add(call);
        return call.finally(() => calls.delete(call));
      });
      return server;
    });
    const clientLeft = new Promise((resolve) => process.stdin.once("end", resolve).once("close", resolve));
    await Promise.race([clientLeft, once(caller.signal, "abort")]);
    // Closing cancels the calls under way, which then save their work. Background tasks go on.
    await connection.close();
    await Promise.all(calls);
  });
}

async function callTool(input: unknown, { mcpReq }: ServerContext, caller: Caller): Promise<CallToolResult> {
  const progressToken = mcpReq._meta?.progressToken;
  let count = 0;
  const progress = (message: string): void => {
    if (progressToken === undefined || mcpReq.signal.aborted) return;
    const params = { progressToken, progress: ++count, message };
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
  const pulse = setInterval(progress, STILL_WORKING_MS, "Cursor is still working");
  try {
    const outcome = await delegate(input, { ...caller, signal: mcpReq.signal, progress });
    // A cancelled request gets no reply, but clients keep a server's stderr.
    if (outcome.status === "cancelled" && mcpReq.signal.aborted) caller.progress(describeCancellation(outcome));
    return {
      content: [{ type: "text", text: describeOutcome(outcome) }],
      structuredContent: { ...outcome },
      isError: isFailure(outcome, input),
    };
  } catch (thrown) {
    const { code, message } = toBridgeError(thrown);
    return { content: [{ type: "text", text: `${message} (${code})` }], isError: true };
  } finally {
    clearInterval(pulse);
  }
}
