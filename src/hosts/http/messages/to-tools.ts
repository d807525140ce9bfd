import type { Tool } from "../../../contract/step.ts";
import type { HostedTool } from "../fields.ts";
import type { ClientTool, ToolChoice } from "../protocol.ts";
import type { ClientMessage, MessagesTool, MessagesBody } from "./schema.ts";

const MODES = { auto: "auto", any: "required", none: "none" } as const;

/** The tools as they stand at the end of the history, which may load, add and remove some. */
export function toTools(body: MessagesBody, messages: ClientMessage[]): { tools: ClientTool[]; hosted: HostedTool[] } {
  const { added, isLoaded } = readChanges(messages);
  const declared = [...(body.tools ?? []).filter((tool) => !added.has(keyOf(tool))), ...added.values()];
  const hosted = declared.filter((tool) => tool.type === "hosted");
  // With the hosted tool search left out, nothing could load a deferred tool.
  const loadAll = hosted.some(({ kind }) => kind.startsWith("tool_search"));
  const tools = declared.flatMap((tool): ClientTool[] => {
    if (tool.type === "hosted" || !(isLoaded.get(tool.name) ?? (loadAll || !tool.defer_loading))) return [];
    const { name, description, input_schema: inputSchema, strict } = tool;
    return [{ name, description: description ?? undefined, inputSchema, strict }];
  });
  return { tools, hosted };
}

function keyOf(tool: MessagesTool): string {
  return tool.type === "hosted" ? tool.kind : tool.name;
}

function readChanges(messages: ClientMessage[]): {
  added: Map<string, MessagesTool>;
  isLoaded: Map<string, boolean>;
} {
  const added = new Map<string, MessagesTool>();
  const isLoaded = new Map<string, boolean>();
  for (const { content } of messages) {
    for (const block of content) {
      if (block.type === "tool_result") {
        for (const part of block.content) if (part.type === "tool_reference") isLoaded.set(part.tool_name, true);
      } else if ("tool" in block) {
        const { tool } = block;
        const name = tool.type === "tool_reference" ? tool.name : keyOf(tool.definition);
        if (tool.type === "tool_definition") added.set(name, tool.definition);
        isLoaded.set(name, block.type === "tool_addition");
      }
    }
  }
  return { added, isLoaded };
}

export function toToolChoice({ tool_choice: choice }: MessagesBody, tools: Tool[]): ToolChoice {
  if (choice?.type !== "tool") return { mode: MODES[choice?.type ?? "auto"] };
  const isHostedSearch = choice.name === "web_search" && !tools.some(({ name }) => name === choice.name);
  return isHostedSearch ? { mode: "required", names: [], webSearch: true } : { mode: "required", names: [choice.name] };
}
