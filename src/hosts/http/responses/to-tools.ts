// Cursor knows one kind of tool, with a flat name and a JSON Schema. This protocol has namespaces and freeform text.
import { NO_PARAMETERS } from "../fields.ts";
import { freeformTool } from "../openai.ts";
import type { ClientTool, ToolChoice } from "../protocol.ts";
import type { ResponsesTool, MemberTool, ResponsesNamedTool, ResponsesBody } from "./schema.ts";

/** A tool as Cursor gets it, and how the client knows it. */
export interface CarriedTool {
  tool: ClientTool;
  origin: { type: "function" | "custom" | "tool_search"; name: string; namespace?: string };
}

export const TOOL_SEARCH = "tool_search";
const DEFAULT_NAMESPACE = "functions";

export function flatName({ name, namespace }: { name: string; namespace?: string | null }): string {
  return !namespace || namespace === DEFAULT_NAMESPACE ? name : `${namespace.replace(/__$/, "")}__${name}`;
}

export function toTools(declared: ResponsesTool[]): CarriedTool[] {
  // A namespace's description goes with its first tool alone. That stays the same tool when a search loads more of them.
  const firstMembers = new Map<string, string>();
  return declared.flatMap((tool): CarriedTool[] => {
    if (tool.type === "hosted") return [];
    if (tool.type === "namespace") {
      return tool.tools.map((member) => {
        if (!firstMembers.has(tool.name)) firstMembers.set(tool.name, member.name);
        return carry(member, tool.name, firstMembers.get(tool.name) === member.name ? tool.description : undefined);
      });
    }
    if (tool.type !== "tool_search") return [carry(tool)];
    const search = carry({ ...tool, type: "function", name: TOOL_SEARCH });
    return [{ ...search, origin: { type: "tool_search", name: TOOL_SEARCH } }];
  });
}

function carry(tool: MemberTool, namespace?: string, aboutNamespace?: string | null): CarriedTool {
  const origin = { type: tool.type, name: tool.name, namespace };
  const name = flatName(origin);
  const descriptions = [aboutNamespace, tool.description];
  if (tool.type === "custom") return { origin, tool: freeformTool(name, descriptions, tool.format) };
  const description = descriptions.filter(Boolean).join("\n\n");
  return { origin, tool: { name, description, inputSchema: tool.parameters ?? NO_PARAMETERS, strict: tool.strict } };
}

export function toToolChoice({ tool_choice: choice }: ResponsesBody): ToolChoice {
  const among = (mode: ToolChoice["mode"], tools: ResponsesNamedTool[]): ToolChoice => ({
    mode,
    names: tools.flatMap((tool) => ("name" in tool ? flatName(tool) : [])),
    webSearch: tools.some((tool) => !("name" in tool)),
  });
  if (!choice) return { mode: "auto" };
  switch (choice.type) {
    case "auto":
    case "none":
    case "required":
      return { mode: choice.type };
    case "allowed_tools":
      return among(choice.mode, choice.tools);
    default:
      return among("required", [choice]);
  }
}
