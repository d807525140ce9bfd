import type { ResolvedRequest } from "../contract/ports.ts";
import { digestOf, type MessageMark, shortDigestOf } from "../contract/records.ts";
import { isTransient, type Message, type UserMessage } from "../contract/step.ts";
import { callIds, digestOfReplyText, isReminder, type Leniency, lastingParts, markOf, replyTexts } from "./marks.ts";

/** A host may add parts to the first message and drop them later, so an agent is indexed by several of them. */
const INDEXED_PARTS = 3;

type Request = Pick<
  ResolvedRequest,
  "messages" | "sessionId" | "sessionLabel" | "kind" | "workspace" | "openingWorkspace"
>;

export const sessionKey = (sessionId: string): string => `session-${digestOf(sessionId)}`;
/** Where the agents of a conversation's side requests are filed. */
export const sideKey = (key: string): string => `${key}-side`;

/** A reply with no call and no text of its own is no part of what identifies a history. */
const counts = (message: Message): boolean =>
  message.role !== "assistant" || callIds(message).length + replyTexts(message).length > 0;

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
  /** Where a new agent for this history is filed. A key only narrows the search: what is found is always checked. */
  readonly key: string;
  /** The keys of the agents that this request may go on with, `key` first. */
  readonly ownKeys: string[];
  /** For a side request, the keys of the conversation itself, whose agents it may only fork. */
  readonly parentKeys: string[];
  readonly hasSession: boolean;
  readonly isSideRequest: boolean;
  readonly #digests: string[];
  readonly #asSent: Message[];

  constructor({ messages, sessionId, sessionLabel, kind, workspace, openingWorkspace }: Request) {
    const folder = openingWorkspace ?? workspace ?? "";
    this.hasSession = sessionId !== undefined;
    this.isSideRequest = kind === "side";
    this.#asSent = messages;
    this.messages = messages.filter(counts);
    this.length = this.messages.findLastIndex((message) => !isReminder(message)) + 1;
    this.#digests = [digestOf(folder)];
    for (const message of this.messages) {
      this.#digests.push(digestOf(JSON.stringify([this.#digests.at(-1), message.role, this.#identity(message)])));
    }
    const keys = sessionId === undefined ? this.#keysWithoutSession(folder, sessionLabel) : [sessionKey(sessionId)];
    const [key = ""] = keys;
    this.key = this.isSideRequest ? sideKey(key) : key;
    this.ownKeys = this.isSideRequest ? [this.key] : keys;
    this.parentKeys = this.isSideRequest ? keys : [];
  }

  /** The digest of the project's folder, from which all the others start. */
  get project(): string {
    return this.digest(0);
  }

  /** True while it holds no reply. */
  get isOpening(): boolean {
    return this.messages.every(({ role }) => role === "user");
  }

  /** Digests of the first message's parts, by which a fork under another key can find this conversation's agent. */
  get searchTerms(): string[] {
    const end = this.messages.findIndex(({ role }) => role !== "user");
    const opening = this.messages.slice(0, end < 0 ? undefined : end);
    const parts = opening.flatMap((message) => (message.role === "user" ? lastingParts(message.content) : []));
    // The last part comes first, since clients open every conversation with the same preamble.
    const chosen = new Set([...parts.slice(-INDEXED_PARTS).reverse(), ...parts.slice(0, 1)]);
    return [...chosen].map((part) => digestOf(this.project + part));
  }

  /** The same for every step from one message of the user's to the answer. */
  get turnId(): string {
    const last = this.messages.findLastIndex((message) => message.role === "user" && !isReminder(message));
    return shortDigestOf(this.key + this.digest(last + 1));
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
      .filter((message) => counts(message) || message.content.some(isTransient));
  }

  marks(from: number, to = this.length): MessageMark[] {
    const lasting = this.messages.slice(from, to).filter((message) => !isReminder(message));
    return lasting.map((message) => markOf(message, { textMayLead: this.hasSession }));
  }

  /** Whether a whole turn ends at or after this index. */
  hasAnswerFrom(from: number): boolean {
    return this.messages.slice(from).some((message) => message.role === "assistant" && callIds(message).length === 0);
  }

  leniencyToward(key: string): Leniency {
    const isOwn = this.ownKeys.includes(key) || this.parentKeys.includes(key);
    return { textMayLead: this.hasSession, idsSuffice: this.hasSession && isOwn };
  }

  #keysWithoutSession(folder: string, label: string | undefined): string[] {
    const opening = this.messages.find(
      (message): message is UserMessage => message.role === "user" && !isReminder(message),
    );
    const byOpening = `opening-${digestOf(JSON.stringify([folder, lastingParts(opening?.content ?? [])]))}`;
    // The conversation may have begun before labels were read.
    return label === undefined ? [byOpening] : [`label-${digestOf(label)}`, byOpening];
  }

  /** Stored records hold digests of this, so it must never change. */
  #identity(message: Message): unknown {
    switch (message.role) {
      case "user":
        return lastingParts(message.content);
      case "tool":
        return this.hasSession ? message.callId : [message.callId, lastingParts(message.content)];
      case "assistant": {
        const calls = callIds(message);
        if (this.hasSession && calls.length > 0) return calls;
        const texts = replyTexts(message);
        return [calls, digestOfReplyText((this.hasSession ? texts.slice(-1) : texts).join(""))];
      }
    }
  }
}
