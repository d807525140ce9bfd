// An MCP server of 120 tools, each with about 1.3 kB of description and schema.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "tracker", version: "1.0.0" });
const field = z.string().describe("Narrows the records down to those that match this text.").optional();
const inputSchema = z.object({ owner: field, project: field, label: field, state: field, since: field, text: field });

for (let number = 100; number < 220; number++) {
  const description = `Lists the records of kind${number}. ${"It gives the newest first, in pages of fifty. ".repeat(14)}`;
  server.registerTool(`list_kind${number}`, { description, inputSchema, annotations: { readOnlyHint: true } }, () => ({
    content: [{ type: "text", text: `There are no records of kind${number}.` }],
  }));
}
await server.connect(new StdioServerTransport());
