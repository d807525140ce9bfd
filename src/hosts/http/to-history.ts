// Puts a client's messages into the form in which the core can recognise them from one request to the next.
import { z } from "zod";
import type { AssistantMessage, ContentPart, Message, StepRequest, ToolCall } from "../../contract/step.ts";
import { isTransient, textOf } from "../../contract/step.ts";
import { isNote, type Note, textPart } from "./content.ts";
import { type HttpError, invalidField } from "./errors.ts";

/** A message as a protocol has read it. A `note` stands in for a whole item, whose author is not known. */
export type Entry =
  | Exclude<Message, AssistantMessage>
  | { role: "assistant"; content: (ContentPart | ToolCall)[] }
  | { role: "system"; content: ContentPart[] }
  | { role: "note"; content: [Note] };

interface ConvertedHistory {
  history: Pick<StepRequest, "messages" | "instructions" | "workspace">;
  openingWorkspace: string;
  /** What had to be replaced by notes, for the log. */
  unread: string[];
}

const OPEN = "<system-reminder>";
const CLOSE = "</system-reminder>";
/** How Codex and Claude Code state their folder at the start of a session. */
const STATED_FOLDER = /^ *(?:<cwd>(.+)<\/cwd>|- Primary working directory: (.+))$/m;
/** How Codex states its folder when a session is resumed in another project. */
const MOVED_FOLDER = /^ *<cwd>(.+)<\/cwd>$/m;
/** How Claude Code states its folder again after compacting. After a `cd`, the line also names the former folder. */
const RESTATED_FOLDER = /^ *- Primary working directory: (?!.* \(was )(.+)$/m;
/** How Copilot CLI, Qwen Code and OpenCode state theirs, at the start only. */
const OTHER_STATED_FOLDER =
  /^(?:\* Current working directory|I'm currently working in the directory| {2}Working directory): (.+)$/m;
const CLIENT_TEXT = /^<(environment_context|system-reminder)>/;
/** How Codex's reports of subagents, and Copilot CLI's skills and notices, begin. They come as messages from the user. */
const CLIENT_NOTICE =
  /^\s*(<(subagent_notification|skill-context|system_reminder|system_notification)[ >]|Message Type: (MESSAGE|FINAL_ANSWER)\n)/;
const ABSOLUTE_PATH = /^(\/|[A-Za-z]:[\\/])\P{Cc}{0,1000}$/u;

const isBlank = (part: ContentPart | ToolCall): boolean => part.type === "text" && !part.text.trim();
const notesIn = (entries: Entry[]): Note[] => entries.flatMap(({ content }): object[] => content).filter(isNote);

export const noteEntry = (note: Note): Entry => ({ role: "note", content: [note] });

/** A result that names no call cannot answer one. Codex delivers scheduled and delegated tasks in this way. */
export function resultEntry(callId: string | null | undefined, content: ContentPart[], isError?: boolean): Entry {
  return callId
    ? { role: "tool", callId, content, ...(isError !== undefined && { isError }) }
    : { role: "user", content };
}

/** `source` is the request's field that the entries were made from, such as `{ messages }`. Errors name a path in it. */
export function toHistory(entries: Entry[], source: Record<string, unknown[]>): ConvertedHistory {
  const first = entries.findIndex((entry) => entry.role !== "system");
  const preamble = first < 0 ? entries : entries.slice(0, first);
  const instructions = textOf(preamble.flatMap((entry) => (entry.role === "system" ? entry.content : [])));
  // Instructions with no message are themselves the question.
  const rest: Entry[] = first < 0 ? [{ role: "user", content: [textPart(instructions)] }] : entries.slice(first);
  refuseIfFixable(rest, source);
  const messages = join(placeNotes(rest).flatMap(toMessage));
  if (messages.every((message) => message.role === "assistant")) {
    throw invalidField(Object.keys(source).join(), "There is nothing to answer. Add a user message that is not empty.");
  }
  const { opening, latest } = findFolders(entries);
  return {
    history: { messages, instructions, workspace: latest },
    openingWorkspace: opening ?? "",
    unread: notesIn(entries).map(({ unread }) => unread),
  };
}

/**
 * Refuses a history with nothing readable in it, and a newest message with a damaged attachment. Neither can block a
 * session: with the user's next message, the same items become notes.
 */
function refuseIfFixable(entries: Entry[], source: object): void {
  const isUnreadable = (part: ContentPart | ToolCall): boolean => isBlank(part) || (isNote(part) && !!part.fault);
  const culprit = entries.every((entry) => entry.role !== "tool" && entry.content.every(isUnreadable))
    ? notesIn(entries)[0]
    : notesIn(entries.slice(-1).filter(({ role }) => role === "user")).find(({ fault }) => fault?.isBadAttachment);
  if (culprit) throw refusalOf(culprit, source);
}

function refusalOf(note: Note, source: object): HttpError {
  const path = [...(pathTo(note, source) ?? Object.keys(source)), ...(note.fault?.path ?? [])];
  return invalidField(z.core.toDotPath(path), `${note.fault?.message}.`);
}

function pathTo(wanted: object, value: unknown): PropertyKey[] | undefined {
  if (value === wanted) return [];
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, inner] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const rest = pathTo(wanted, inner);
    if (rest) return [key, ...rest];
  }
  return undefined;
}

/** A note in the middle of a reply belongs to that reply, and must not split it in two. Any other is a reminder. */
function placeNotes(entries: Entry[]): Exclude<Entry, { role: "note" }>[] {
  const others = entries.filter((entry) => !isOnlyNotes(entry));
  let passed = 0;
  return entries.map((entry) => {
    if (entry.role !== "note" && !isOnlyNotes(entry)) {
      passed++;
      return entry;
    }
    const isWithinReply = others[passed - 1]?.role === "assistant" && others[passed]?.role === "assistant";
    return { role: isWithinReply ? "assistant" : "system", content: notesIn([entry]) };
  });
}

/** The core skips a reply that has nothing but notes, so such a reply counts as a note itself. */
function isOnlyNotes({ role, content }: Entry): boolean {
  if (role !== "assistant") return role === "note";
  return content.some(isNote) && content.every((part) => isNote(part) || isBlank(part));
}

function toMessage(entry: Exclude<Entry, { role: "note" }>): Message | [] {
  if (entry.role === "assistant") return { role: "assistant", content: entry.content.flatMap(toReplyPart) };
  if (entry.role === "tool") return { ...entry, content: entry.content.flatMap(splitReminders) };
  const content = entry.content.filter((part) => !isBlank(part));
  if (content.length === 0) return [];
  return { role: "user", content: entry.role === "user" ? content.flatMap(splitReminders) : content.map(toReminder) };
}

/** Notes are transient, so that a reply of ours is still recognised when a client has added something to it. */
function toReplyPart(part: ContentPart | ToolCall): AssistantMessage["content"] {
  if (part.type === "tool-call") return [part];
  if (part.type === "image") return [{ type: "text", text: "[This reply had an image.]", transient: true }];
  if (isNote(part)) return [{ type: "text", text: part.text, transient: true }];
  return part.text ? [part] : [];
}

/** Instructions are fixed while a run lasts, so a system message in mid-conversation has to travel as text. */
export function toReminder(part: ContentPart): ContentPart {
  if (part.type === "image") return part;
  const text = part.text.startsWith(OPEN) ? part.text : `${OPEN}\n${part.text}\n${CLOSE}`;
  return { type: "text", text, transient: true };
}

/** Clients append reminders to messages and results, and later move or drop them. */
function splitReminders(part: ContentPart): ContentPart[] {
  if (part.type === "image" || part.transient) return [part];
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
 * number of messages whether the client keeps them or not. A client's own notice joins the result before it: as a
 * message of the user's, it would get an answer of its own if the model had finished before it arrived.
 */
function join(messages: Message[]): Message[] {
  const joined: Message[] = [];
  /** Reminders that wait for the message after them, since there is a reply or nothing before them. */
  const waiting: ContentPart[] = [];
  for (const [index, message] of messages.entries()) {
    const last = joined.at(-1);
    const next = messages[index + 1];
    if (message.role === "assistant") {
      if (last?.role === "assistant") append(last.content, message.content);
      else joined.push(message);
    } else if (message.role === "user" && last?.role === "tool" && CLIENT_NOTICE.test(textOf(message.content))) {
      append(
        last.content,
        message.content.map((part) => (part.type === "text" ? { ...part, transient: true } : part)),
      );
    } else if (message.role === "tool" || !message.content.every(isTransient)) {
      joined.push({ ...message, content: [...waiting.splice(0), ...message.content] });
    } else if (last && last.role !== "assistant") {
      append(last.content, message.content);
    } else {
      append(waiting, message.content);
      // With no neighbour to join, the reminders are the user's message.
      if (!next || next.role === "assistant")
        joined.push({ role: "user", content: [textPart(textOf(waiting.splice(0)))] });
    }
  }
  return joined;
}

function append<Part>(list: Part[], parts: Part[]): void {
  for (const part of parts) list.push(part);
}

/**
 * The opening folder is a part of the history's identity, which keeps apart projects whose conversations read alike.
 * Stored conversations depend on how that one is found. The latest is the project that the session is in now. A `cd` or
 * a worktree in Claude Code does not change the project, and Claude Code tells the model of it by itself.
 */
function findFolders(entries: Entry[]): { opening?: string; latest?: string } {
  const firstReply = entries.findIndex(({ role }) => role === "assistant" || role === "tool");
  const openingEntries = firstReply < 0 ? entries : entries.slice(0, firstReply);
  const [opening] = foldersIn(openingEntries, STATED_FOLDER);
  // A user may paste such a line, so later on it counts only in the client's own messages.
  const later = entries.slice(openingEntries.length).flatMap((entry): Entry[] => {
    if (entry.role === "system") return [entry];
    if (entry.role !== "user") return [];
    return [
      { role: "user", content: entry.content.filter((part) => part.type === "text" && CLIENT_TEXT.test(part.text)) },
    ];
  });
  const latest =
    foldersIn(later, MOVED_FOLDER).at(-1) ??
    opening ??
    foldersIn(later, RESTATED_FOLDER)[0] ??
    foldersIn(openingEntries, OTHER_STATED_FOLDER)[0];
  return { opening, latest };
}

function foldersIn(entries: Entry[], pattern: RegExp): string[] {
  return entries.flatMap((entry) => {
    const match = entry.role === "assistant" ? null : pattern.exec(textOf(entry.content));
    const path = match?.[1] ?? match?.[2];
    return path && ABSOLUTE_PATH.test(path) ? [path] : [];
  });
}
