// Tells the model a reply's rules. enforce.ts checks that it kept them.
import type { Message, StepRequest, Tool } from "../../contract/step.ts";
import { textPart } from "./content.ts";
import { invalidField } from "./errors.ts";
import type { Job, ReplyRules, WebSearch } from "./protocol.ts";
import { toReminder } from "./to-history.ts";

/** Refuses tools and choices that no reply could satisfy. */
export function checkTools(tools: Tool[], { toolChoice, webSearch }: ReplyRules): void {
  const names = new Set<string>();
  for (const { name } of tools) {
    if (names.has(name)) throw invalidField("tools", `Two tools are named ${JSON.stringify(name)}. Rename one.`);
    names.add(name);
  }
  const remedy = "Add it to tools. Of the hosted tools, only web search can be used with Cursor.";
  const missing = toolChoice?.names?.find((name) => !names.has(name));
  if (missing) throw invalidField("tool_choice", `There is no tool ${JSON.stringify(missing)}. ${remedy}`);
  if (toolChoice?.webSearch && !webSearch) throw invalidField("tool_choice", `There is no web search tool. ${remedy}`);
  if (toolChoice?.mode === "required" && names.size === 0 && !webSearch) {
    throw invalidField("tool_choice", `It requires a tool, and there is none. ${remedy}`);
  }
}

/** Whether the client offers a web search, and its tool choice leaves that open. */
export function maySearch({ webSearch, toolChoice }: ReplyRules): boolean {
  if (!webSearch || toolChoice?.mode === "none") return false;
  return !toolChoice?.names || toolChoice.webSearch === true;
}

export function instruct({ request, rules }: Job): StepRequest {
  // A run keeps its tools and instructions for the whole turn, while a tool choice holds for one step. So in mid-turn
  // the tools stay as they are, and the choice travels with the newest message.
  const isMidTurn = request.messages.findLast((message) => message.role !== "user")?.role === "tool";
  const tools = rules.toolChoice?.mode === "none" && !isMidTurn ? [] : request.tools;
  const instructions = [
    request.instructions,
    rules.oneCallAtATime && tools?.length ? "Call one tool at a time, and wait for its result." : "",
    rules.webSearch && searchLimits(rules.webSearch),
    rules.json && jsonInstruction(rules.json.schema),
  ];
  const choice = choiceInstruction(rules, isMidTurn);
  return {
    ...request,
    tools,
    instructions: instructions.filter(Boolean).join("\n\n"),
    messages: choice ? withNote(request.messages, choice) : request.messages,
  };
}

/** Inside a tool's result, a note is sure to reach the model. As a message it might come after the answer. */
function withNote(messages: Message[], text: string): Message[] {
  const last = messages.at(-1);
  const note = { ...textPart(text), transient: true };
  if (!last || last.role === "assistant") return [...messages, { role: "user", content: [note] }];
  return messages.with(-1, { ...last, content: [...last.content, last.role === "tool" ? toReminder(note) : note] });
}

function jsonInstruction(schema?: object): string {
  const shape = schema ? `JSON that fits this schema: ${JSON.stringify(schema)}` : "one JSON object.";
  return `Write your answer with no code fence and no other text, as ${shape}`;
}

function searchLimits({ allowedDomains, blockedDomains, maxUses }: WebSearch): string {
  const limits = [
    allowedDomains?.length && `When you search the web, use only these sites: ${allowedDomains.join(", ")}.`,
    blockedDomains?.length && `When you search the web, do not use these sites: ${blockedDomains.join(", ")}.`,
    maxUses && `Search the web at most ${maxUses} times.`,
  ];
  return limits.filter(Boolean).join(" ");
}

function choiceInstruction(rules: ReplyRules, isMidTurn: boolean): string | undefined {
  const { mode, names } = rules.toolChoice ?? {};
  if (mode === "none") return isMidTurn ? "In your next reply, call no tool: answer in text." : undefined;
  if (mode !== "required" && !names) return undefined;
  const actions = [
    mode !== "required" && "answer in text",
    maySearch(rules) && "search the web",
    names ? names.length > 0 && `call one of these tools: ${names.join(", ")}` : "call a tool",
  ];
  return `In your next reply, you must ${actions.filter(Boolean).join(" or ")}.`;
}
