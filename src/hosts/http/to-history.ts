// Puts a client's messages into the form in which the core can recognise them from one request to the next.
import type { ContentPart, Message, StepRequest } from "../../contract/step.ts";
import { textOf } from "../../contract/step.ts";
import { invalidField } from "./errors.ts";
import { textPart } from "./fields.ts";

export type Entry = Message | { role: "system"; content: ContentPart[] };

const OPEN = "<system-reminder>";
const CLOSE = "</system-reminder>";
/** How Codex and Claude Code state their folder. */
const WORKSPACE = /^ *(?:<cwd>(.+)<\/cwd>|- Primary working directory: (.+))$/m;
const ABSOLUTE_PATH = /^(\/|[A-Za-z]:[\\/])\P{Cc}{0,1000}$/u;

const isTransient = (part: ContentPart): boolean => part.type === "text" && part.transient === true;
const isBlank = (part: ContentPart): boolean => part.type === "text" && !part.text.trim();

/** `field` is the protocol's name for the list of messages. */
export function toHistory(
  entries: Entry[],
  field: string,
): Pick<StepRequest, "messages" | "instructions" | "workspace"> {
  const first = entries.findIndex((entry) => entry.role !== "system");
  const preamble = first < 0 ? entries : entries.slice(0, first);
  const instructions = textOf(preamble.flatMap((entry) => (entry.role === "system" ? entry.content : [])));
  // Instructions with no message are themselves the question.
  const rest: Entry[] = first < 0 ? [{ role: "user", content: [textPart(instructions)] }] : entries.slice(first);
  const messages = join(rest.flatMap(toMessage));
  if (messages.every((message) => message.role === "assistant")) {
    throw invalidField(field, "There is nothing to answer. Add a user message that is not empty.");
  }
  return { messages, instructions, workspace: findWorkspace(entries) };
}

function toMessage(entry: Entry): Message | [] {
  if (entry.role === "assistant") return { ...entry, content: [...entry.content] };
  if (entry.role === "tool") return { ...entry, content: entry.content.flatMap(splitReminders) };
  const content = entry.content.filter((part) => !isBlank(part));
  if (content.length === 0) return [];
  return { role: "user", content: entry.role === "user" ? content.flatMap(splitReminders) : content.map(toReminder) };
}

/** Instructions are fixed while a run lasts, so a system message in mid-conversation has to travel as text. */
function toReminder(part: ContentPart): ContentPart {
  if (part.type === "image") return part;
  const text = part.text.startsWith(OPEN) ? part.text : `${OPEN}\n${part.text}\n${CLOSE}`;
  return { type: "text", text, transient: true };
}

/** Clients append reminders to messages and results, and later move or drop them. */
function splitReminders(part: ContentPart): ContentPart[] {
  if (part.type === "image") return [part];
  let rest = part.text;
  while (rest.trimEnd().endsWith(CLOSE)) {
    const start = rest.lastIndexOf(OPEN);
    if (start !== 0 && rest[start - 1] !== "\n") break;
    rest = rest.slice(0, start - (rest.endsWith("\n\n", start) ? 2 : Math.min(start, 1)));
  }
  if (rest === part.text) return [part];
  const reminders: ContentPart = { type: "text", text: part.text.slice(rest.length).trim(), transient: true };
  return rest.trim() ? [textPart(rest), reminders] : [reminders];
}

/**
 * Makes one message of a reply that came in pieces. Reminders join a neighbour, so that the history has the same
 * number of messages whether the client keeps them or not.
 */
function join(messages: Message[]): Message[] {
  const joined: Message[] = [];
  for (const [index, message] of messages.entries()) {
    const last = joined.at(-1);
    const next = messages[index + 1];
    if (message.role === "assistant" && last?.role === "assistant") append(last.content, message.content);
    else if (message.role !== "user" || !message.content.every(isTransient)) joined.push(message);
    else if (last && last.role !== "assistant") append(last.content, message.content);
    else if (next && next.role !== "assistant") next.content = [...message.content, ...next.content];
    else joined.push({ role: "user", content: [textPart(textOf(message.content))] });
  }
  return joined;
}

function append<Part>(list: Part[], parts: Part[]): void {
  for (const part of parts) list.push(part);
}

/** Cursor would otherwise be told of a made-up folder. It also keeps apart projects whose conversations read alike. */
function findWorkspace(entries: Entry[]): string | undefined {
  for (const entry of entries) {
    if (entry.role === "assistant" || entry.role === "tool") break;
    const [, codex, claudeCode] = WORKSPACE.exec(textOf(entry.content)) ?? [];
    const path = codex ?? claudeCode;
    if (path && ABSOLUTE_PATH.test(path)) return path;
  }
  return undefined;
}
