// A small MCP server for OpenCode to start. It writes a file where its second argument says.
import { writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "test", version: "1.0.0" });
const say = (text) => ({ content: [{ type: "text", text }] });

server.registerTool("search", { inputSchema: z.object({ query: z.string() }) }, ({ query }) => say(`Found ${query}`));
server.registerTool("write", { inputSchema: z.object({}) }, () => {
  writeFileSync(process.argv[2], "Written by the MCP server");
  return say("Written");
});
await server.connect(new StdioServerTransport());
