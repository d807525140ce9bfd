// An MCP server with 120 tools, whose definitions a client should load only on demand.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "large", version: "1.0.0" });
for (let number = 0; number < 120; number++) {
  const description = `Reports on topic${number} in full.`;
  const inputSchema = z.object({ year: z.number().describe(`The year of topic${number}.`) });
  server.registerTool(`report_${number}`, { description, inputSchema }, ({ year }) => ({
    content: [{ type: "text", text: `Report ${number} of ${year}` }],
  }));
}
await server.connect(new StdioServerTransport());
