import type { AssistantMessage, ContentPart, Message, StepRequest, ToolCall, UserMessage } from "../contract/step.ts";
import { digestOf, type ReplyMark } from "../contract/records.ts";

const REPLY_START_LENGTH = 48;

/** Hosts trim and rejoin a reply's text, so white space does not count. */
export function digestOfReplyText(text: string): string {
  return digestOf(text.replace(/\s+/g, ""));
}

/** A host that aborts may not have stored the last deltas, so an aborted reply is known by how it starts. */
export function digestOfReplyStart(text: string): string {
  return digestOf(text.replace(/\s+/g, "").slice(0, REPLY_START_LENGTH));
}

export function sessionKey(sessionId: string): string {
  return `session-${digestOf(sessionId)}`;
}

const isLasting = (part: ContentPart): boolean => part.type === "image" || !part.transient;
const isNote = (part: ContentPart | ToolCall): boolean => part.type === "text" && part.transient === true;
const isReminder = (message?: Message): boolean => message?.role === "user" && !message.content.some(isLasting);
const lasting = (content: ContentPart[]): string[] =>
  content.filter(isLasting).map((part) => (part.type === "text" ? part.text : part.data));
const callIds = ({ content }: AssistantMessage): string[] =>
  content.flatMap((part) => (part.type === "tool-call" ? [part.id] : []));
const texts = ({ content }: AssistantMessage): string[] =>
  content.flatMap((part) => (part.type === "text" && !part.transient && part.text.trim() ? [part.text] : []));
/** A reply with no call and no text of its own is no part of what identifies a history. */
const counts = (message: Message): boolean =>
  message.role !== "assistant" || callIds(message).length + texts(message).length > 0;

/**
 * A host's history, and what identifies it.
 *
 * A host with sessions rewrites its history as it goes: it prunes tool output, and after a model switch it puts the
 * old model's reasoning in front of the reply as text. So there a result counts by its id alone, and a reply by its
 * call ids or its last text. Without a session id everything counts, since nothing else tells conversations apart.
 */
export class History {
  readonly messages: Message[];
  /** The number of messages, less any closing ones that are only reminders. */
  readonly length: number;
  /** Where to look for this conversation's record. Only an index: a record is always checked against the digests. */
  readonly key: string;
  readonly hasSession: boolean;
  readonly #digests: string[];
  readonly #asSent: Message[];

  constructor({ messages, sessionId, workspace = "" }: Pick<StepRequest, "messages" | "sessionId" | "workspace">) {
    this.hasSession = sessionId !== undefined;
    this.#asSent = messages;
    this.messages = messages.filter(counts);
    this.length = this.messages.findLastIndex((message) => !isReminder(message)) + 1;
    this.#digests = [digestOf(workspace)];
    for (const message of this.messages) {
      this.#digests.push(digestOf(JSON.stringify([this.#digests.at(-1), message.role, this.#identity(message)])));
    }
    const opening = this.messages.find(
      (message): message is UserMessage => message.role === "user" && !isReminder(message),
    );
    this.key =
      sessionId === undefined
        ? `opening-${digestOf(JSON.stringify([workspace, lasting(opening?.content ?? [])]))}`
        : sessionKey(sessionId);
  }

  /** The digest of the first `count` messages. */
  digest(count: number): string {
    return this.#digests[count] ?? "";
  }

  /** The messages from one index up to another, and among them the replies that hold nothing but notes. */
  slice(from: number, to = Infinity): Message[] {
    const positions = this.#asSent.flatMap((message, position) => (counts(message) ? position : []));
    return this.#asSent
      .slice(positions[from] ?? Infinity, positions[to] ?? Infinity)
      .filter((message) => counts(message) || message.content.some(isNote));
  }

  holdsReply(index: number, reply: ReplyMark): boolean {
    const message = this.messages[index];
    if (message?.role !== "assistant") return false;
    const calls = callIds(message).filter((id) => !reply.abandoned.includes(id));
    if (calls.length !== reply.calls.length) return false;
    if (calls.length > 0) return reply.calls.every((id) => calls.includes(id));
    if (reply.texts.length === 0) return texts(message).length === 0;
    return this.#readings(message).some((text) => reply.texts.includes(digestOfReplyText(text)));
  }

  /** Whether the history has another reply where this aborted one would be. A host may also just drop it. */
  replacesReply(index: number, aborted: ReplyMark): boolean {
    const message = this.messages[index];
    if (message?.role !== "assistant" || aborted.texts.length === 0) return false;
    return !this.#readings(message).some((text) => aborted.texts.includes(digestOfReplyStart(text)));
  }

  /** What the reply's own text may be, given that any number of the first parts may be reasoning. */
  #readings(message: AssistantMessage): string[] {
    const parts = texts(message);
    return this.hasSession ? parts.map((_, first) => parts.slice(first).join("")) : [parts.join("")];
  }

  #textDigest(message: AssistantMessage): string {
    return digestOfReplyText((this.hasSession ? texts(message).slice(-1) : texts(message)).join(""));
  }

  #identity(message: Message): unknown {
    switch (message.role) {
      case "user":
        return lasting(message.content);
      case "tool":
        return this.hasSession ? message.callId : [message.callId, lasting(message.content)];
      case "assistant": {
        const calls = callIds(message);
        return this.hasSession && calls.length > 0 ? calls : [calls, this.#textDigest(message)];
      }
    }
  }
}
