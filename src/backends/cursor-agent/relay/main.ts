// The MCP server that Cursor's CLI starts. It runs no tool: it passes each call to the bridge, and waits.
import { randomUUID } from "node:crypto";
import { connect } from "node:net";
import { type CallToolResult, Server } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import type { ToolResult } from "../../../contract/ports.ts";
import { onLines } from "../../shared/lines.ts";
import { type FromRelay, SERVER_NAME, TICKET_VARIABLE, type ToRelay } from "./protocol.ts";

const [port, secret] = (process.env[TICKET_VARIABLE] ?? "").split(":");
const bridge = connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
const send = (message: FromRelay): void => void bridge.write(`${JSON.stringify(message)}\n`);
const waiting = new Map<string, (result: ToolResult) => void>();
const welcome = Promise.withResolvers<ToRelay & { type: "welcome" }>();
let wasWelcomed = false;

bridge.write(`${secret}\n`);
onLines(bridge, (line) => {
  const message = JSON.parse(line) as ToRelay;
  if (message.type === "result") return waiting.get(message.id)?.(message.result);
  wasWelcomed = true;
  welcome.resolve(message);
});
bridge.on("error", () => {});
bridge.on("close", () => {
  // If the host has died, the CLI is about to be killed. Until then its calls must hang, because a failed one would go
  // to the model, which would go on spending.
  if (!wasWelcomed) process.exit(1);
});
process.stdin.on("end", () => process.exit(0));

function toMcp({ content, isError }: ToolResult): CallToolResult {
  return {
    isError,
    content: content.map((part) =>
      part.type === "text"
        ? { type: "text", text: part.text }
        : { type: "image", data: part.data, mimeType: part.mediaType },
    ),
  };
}

const { tools } = await welcome.promise;
// The low-level server, since schemas and arguments pass through unchanged: checking them is the host's business.
const server = new Server({ name: SERVER_NAME, version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler("tools/list", () => ({
  tools: tools.map((tool) => ({ ...tool, inputSchema: { ...tool.inputSchema, type: "object" as const } })),
}));
server.setRequestHandler("tools/call", async ({ params: { name, arguments: input = {} } }, { mcpReq }) => {
  if (!tools.some((tool) => tool.name === name)) throw new Error(`There is no tool named ${name}.`);
  const id = randomUUID();
  mcpReq.signal.addEventListener("abort", () => send({ type: "given-up", id }));
  send({ type: "call", id, name, input });
  const result = await new Promise<ToolResult>((resolve) => waiting.set(id, resolve));
  waiting.delete(id);
  return toMcp(result);
});
await server.connect(new StdioServerTransport());
