import type { Tool } from "../../../contract/step.ts";
import type { ToolChoice } from "../contract.ts";
import { NO_PARAMETERS } from "../fields.ts";
import type { ChatBody } from "./schema.ts";

export function toTools(body: ChatBody): { tools: Tool[]; hosted: string[] } {
  const tools: Tool[] = [];
  const hosted: string[] = [];
  for (const tool of body.tools ?? []) {
    if (tool.type === "hosted") {
      hosted.push(`the tool ${tool.kind}`);
      continue;
    }
    const { name, description, parameters } = tool.function;
    tools.push({ name, description: description ?? undefined, inputSchema: parameters ?? NO_PARAMETERS });
  }
  return { tools, hosted };
}

export function toToolChoice({ tool_choice: choice }: ChatBody): ToolChoice {
  if (choice?.type === "function") return { mode: "required", names: [choice.function.name] };
  if (choice?.type !== "allowed_tools") return { mode: choice?.type ?? "auto" };
  const { mode, tools } = choice.allowed_tools;
  return { mode, names: tools.map((tool) => tool.function.name) };
}
