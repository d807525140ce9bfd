// Cursor knows one kind of tool, with a flat name and a JSON Schema. This protocol has namespaces and freeform text.
import type { Tool } from "../../../contract/step.ts";
import type { ToolChoice } from "../contract.ts";
import { NO_PARAMETERS } from "../fields.ts";
import type { DeclaredTool, MemberTool, ResponsesBody } from "./schema.ts";

/** A tool as Cursor gets it, and how the client knows it. */
export interface CarriedTool {
  tool: Tool;
  origin: { type: "function" | "custom" | "tool_search"; name: string; namespace?: string };
}

export const TOOL_SEARCH = "tool_search";
const DEFAULT_NAMESPACE = "functions";
const FREEFORM_SCHEMA = {
  type: "object",
  properties: { input: { type: "string", description: "The tool's raw input." } },
  required: ["input"],
};

export function flatName({ name, namespace }: { name: string; namespace?: string | null }): string {
  return !namespace || namespace === DEFAULT_NAMESPACE ? name : `${namespace.replace(/__$/, "")}__${name}`;
}

export function toTools(declared: DeclaredTool[]): CarriedTool[] {
  return declared.flatMap((tool): CarriedTool[] => {
    if (tool.type === "hosted") return [];
    if (tool.type === "namespace") return tool.tools.map((member) => carry(member, tool.name, tool.description));
    if (tool.type !== "tool_search") return [carry(tool)];
    const search = carry({ ...tool, type: "function", name: TOOL_SEARCH });
    return [{ ...search, origin: { type: "tool_search", name: TOOL_SEARCH } }];
  });
}

function carry(tool: MemberTool, namespace?: string, aboutNamespace?: string | null): CarriedTool {
  const origin = { type: tool.type, name: tool.name, namespace };
  const notes = [aboutNamespace, tool.description];
  if (tool.type === "custom") {
    const { syntax = "", definition } = tool.format ?? {};
    notes.push("Here, the raw text that this tool takes goes in the string argument `input`.");
    if (definition) notes.push(`That text must match this ${syntax} grammar:\n${definition}`);
  }
  const inputSchema = tool.type === "custom" ? FREEFORM_SCHEMA : (tool.parameters ?? NO_PARAMETERS);
  return { origin, tool: { name: flatName(origin), description: notes.filter(Boolean).join("\n\n"), inputSchema } };
}

export function toToolChoice({ tool_choice: choice }: ResponsesBody): ToolChoice {
  if (!choice) return { mode: "auto" };
  if (choice.type === "allowed_tools") return { mode: choice.mode, names: choice.tools.map(flatName) };
  return "name" in choice ? { mode: "required", names: [flatName(choice)] } : { mode: choice.type };
}
