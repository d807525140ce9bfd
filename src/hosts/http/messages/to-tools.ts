import type { Tool } from "../../../contract/step.ts";
import type { ToolChoice } from "../contract.ts";
import type { DeclaredTool, MessagesBody } from "./schema.ts";

const MODES = { auto: "auto", any: "required", none: "none" } as const;

/** The tools as they stand at the end of the history, which may load, add and remove some. */
export function toTools(body: MessagesBody): { tools: Tool[]; hosted: string[] } {
  const { added, isLoaded } = readChanges(body.messages);
  const declared = [...(body.tools ?? []).filter((tool) => !added.has(keyOf(tool))), ...added.values()];
  const hosted = declared.flatMap((tool) => (tool.type === "hosted" ? [tool.kind] : []));
  // With the hosted search left out, nothing could load a deferred tool.
  const loadAll = hosted.some((kind) => kind.startsWith("tool_search"));
  const tools = declared.flatMap((tool): Tool[] => {
    if (tool.type === "hosted" || !(isLoaded.get(tool.name) ?? (loadAll || !tool.defer_loading))) return [];
    return [{ name: tool.name, description: tool.description ?? undefined, inputSchema: tool.input_schema }];
  });
  return { tools, hosted: hosted.map((kind) => `the tool ${kind}`) };
}

function keyOf(tool: DeclaredTool): string {
  return tool.type === "hosted" ? tool.kind : tool.name;
}

function readChanges(messages: MessagesBody["messages"]): {
  added: Map<string, DeclaredTool>;
  isLoaded: Map<string, boolean>;
} {
  const added = new Map<string, DeclaredTool>();
  const isLoaded = new Map<string, boolean>();
  for (const { content } of messages) {
    for (const block of content ?? []) {
      if (block.type === "tool_result") {
        for (const part of block.content ?? []) if (part.type === "tool_reference") isLoaded.set(part.tool_name, true);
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

export function toToolChoice({ tool_choice: choice }: MessagesBody): ToolChoice {
  return choice?.type === "tool" ? { mode: "required", names: [choice.name] } : { mode: MODES[choice?.type ?? "auto"] };
}
