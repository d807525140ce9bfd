// Tells the model a reply's rules. enforce.ts checks that it kept them.
import type { Message, StepRequest, Tool } from "../../contract/step.ts";
import type { Job, ReplyRules } from "./contract.ts";
import { invalidField } from "./errors.ts";

/** Refuses tools and choices that no reply could satisfy. */
export function checkTools(tools: Tool[], { toolChoice }: ReplyRules): void {
  const names = new Set<string>();
  for (const { name } of tools) {
    if (names.has(name)) throw invalidField("tools", `Two tools are named ${JSON.stringify(name)}. Rename one.`);
    names.add(name);
  }
  const remedy = "Add it to tools; hosted tools, such as web search, cannot be used with Cursor.";
  const missing = toolChoice?.names?.find((name) => !names.has(name));
  if (missing) throw invalidField("tool_choice", `There is no tool ${JSON.stringify(missing)}. ${remedy}`);
  if (toolChoice?.mode === "required" && names.size === 0) {
    throw invalidField("tool_choice", `It requires a tool, and there is none. ${remedy}`);
  }
}

export function instruct({ request, rules }: Job): StepRequest {
  const tools = rules.toolChoice?.mode === "none" ? [] : request.tools;
  const instructions = [
    request.instructions,
    rules.oneCallAtATime && tools?.length ? "Call one tool at a time, and wait for its result." : "",
    rules.json && jsonOrder(rules.json.schema),
  ];
  // A choice holds for one step, while a run keeps its tools and instructions for the whole turn.
  const text = choiceOrder(request, rules);
  const order: Message[] = text ? [{ role: "user", content: [{ type: "text", text, transient: true }] }] : [];
  return {
    ...request,
    tools,
    instructions: instructions.filter(Boolean).join("\n\n"),
    messages: [...request.messages, ...order],
  };
}

function jsonOrder(schema?: object): string {
  const shape = schema ? `JSON that fits this schema: ${JSON.stringify(schema)}` : "one JSON object.";
  return `Write your answer with no code fence and no other text, as ${shape}`;
}

function choiceOrder({ messages }: StepRequest, { toolChoice }: ReplyRules): string | undefined {
  const { mode, names } = toolChoice ?? {};
  if (mode === "none") {
    const isMidTurn = messages.findLast((message) => message.role !== "user")?.role === "tool";
    return isMidTurn ? "In your next reply, call no tool: answer in text." : undefined;
  }
  const which = names && `one of these tools: ${names.join(", ")}`;
  if (mode === "required") return `In your next reply, you must call ${which ?? "a tool"}.`;
  return which && `In your next reply, answer in text or call ${which}.`;
}
