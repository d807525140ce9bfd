import type { ResolvedRequest } from "../contract/ports.ts";
import { digestOf, LONG_REPLY, type MessageMark, type ReplyMark, shortDigestOf } from "../contract/records.ts";
import { isTransient, type Message, type UserMessage } from "../contract/step.ts";
import {
  asStored,
  callIds,
  digestOfReplyText,
  isOwnCallId,
  isReminder,
  lastingParts,
  markOf,
  remindersIn,
  replyTexts,
} from "./marks.ts";

/** A host may add parts to the first message and drop them later, so an agent is indexed by several of them. */
const INDEXED_PARTS = 3;

type Request = Pick<
  ResolvedRequest,
  "messages" | "sessionId" | "sessionLabel" | "thread" | "isCodingTool" | "purpose" | "workspace" | "openingWorkspace"
>;

export const sessionKey = (sessionId: string): string => `session-${digestOf(sessionId)}`;
/** Where the agents of a conversation's side requests are filed. */
export const sideKey = (key: string): string => `${key}-side`;

/** A reply with no call and no text of its own is no part of what identifies a history. */
const counts = (message: Message): boolean =>
  message.role !== "assistant" || callIds(message).length + replyTexts(message).length > 0;

/** The digest of a reply's text, if that is long enough to tell conversations apart. */
export const longTextOf = ({ texts, lengths }: ReplyMark): string | undefined =>
  (lengths?.[0] ?? 0) >= LONG_REPLY ? texts[0] : undefined;

/** A host's history, and what identifies it. */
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
  /** The digest of the host's name for this one history. A session's label is no such name, since subagents share it. */
  readonly thread?: string;
  readonly isSideRequest: boolean;
  readonly isCodingTool: boolean;
  readonly #digests: string[];
  readonly #asSent: Message[];
  #reminders?: Map<string, unknown>;

  constructor({
    messages,
    sessionId,
    sessionLabel,
    thread,
    isCodingTool = false,
    purpose,
    workspace,
    openingWorkspace,
  }: Request) {
    const folder = openingWorkspace ?? workspace ?? "";
    this.hasSession = sessionId !== undefined;
    const name = sessionId ?? thread;
    this.thread = name === undefined ? undefined : shortDigestOf(name);
    this.isSideRequest = purpose === "side-request";
    this.isCodingTool = isCodingTool;
    this.#asSent = messages;
    this.messages = messages.filter(counts);
    this.length = this.messages.findLastIndex((message) => !isReminder(message)) + 1;
    this.#digests = [digestOf(folder)];
    for (const message of this.messages) this.#digests.push(digestOf(this.#digests.at(-1) + spellOut(message)));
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

  hasReminder(digest: string): boolean {
    this.#reminders ??= remindersIn(this.messages);
    return this.#reminders.has(digest);
  }

  hasOwnCallBefore(end: number): boolean {
    return this.messages.slice(0, end).some((each) => each.role === "assistant" && callIds(each).some(isOwnCallId));
  }

  /**
   * Digests by which a request under another key can find this conversation's agent: of the first reply, which may be
   * the `answer` in hand, and of the first message's parts.
   */
  searchTerms(answer?: ReplyMark): string[] {
    const end = this.messages.findIndex(({ role }) => role !== "user");
    const opening = this.messages.slice(0, end < 0 ? undefined : end);
    const parts = opening.flatMap((message) =>
      message.role === "user" ? lastingParts(asStored(message).content) : [],
    );
    const [first] = end < 0 ? [] : this.marks(end, end + 1);
    const reply = first?.role === "assistant" ? first : answer;
    const unique = reply && (reply.calls.find(isOwnCallId) ?? longTextOf(reply));
    // The last part comes first, since clients open every conversation with the same preamble.
    const chosen = new Set([
      ...(unique ? [unique] : []),
      ...parts.slice(-INDEXED_PARTS).reverse(),
      ...parts.slice(0, 1),
    ]);
    return [...chosen].map((part) => digestOf(this.project + part));
  }

  /** The same for every step from one message of the user's to the answer. */
  get turnId(): string {
    const said = this.messages.flatMap((message) => (message.role === "user" ? lastingParts(message.content) : []));
    return shortDigestOf(JSON.stringify([this.key, said]));
  }

  /** The digest of all that the first `count` messages hold. */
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

  marks(from: number, to?: number): MessageMark[] {
    const lasting = this.messages.slice(from, to).filter((message) => !isReminder(message));
    return lasting.map((message) => markOf(message, this.isCodingTool));
  }

  /** Whether a whole turn ends at or after this index. */
  hasAnswerFrom(from: number): boolean {
    return this.messages.slice(from).some((message) => message.role === "assistant" && callIds(message).length === 0);
  }

  /** Whether the host itself says that an agent with this key and thread belongs to this history. */
  isNamedBy(key: string, thread: string | undefined): boolean {
    const isOwnKey = this.ownKeys.includes(key) || this.parentKeys.includes(key);
    return isOwnKey && (this.hasSession || (thread !== undefined && thread === this.thread));
  }

  /** Whether this history takes the place of the one that such an agent is working on. */
  supersedes(key: string, thread: string | undefined): boolean {
    return !this.isSideRequest && this.isNamedBy(key, thread);
  }

  /** The first release kept no marks, only this digest. It left out what hosts with sessions rewrite. */
  firstReleaseDigest(count: number): string {
    const identityOf = (message: Message): unknown => {
      if (message.role === "user") return lastingParts(message.content);
      if (message.role === "tool")
        return this.hasSession ? message.callId : [message.callId, lastingParts(message.content)];
      const [calls, texts] = [callIds(message), replyTexts(message)];
      if (this.hasSession && calls.length > 0) return calls;
      return [calls, digestOfReplyText((this.hasSession ? texts.slice(-1) : texts).join(""))];
    };
    return this.messages
      .slice(0, count)
      .map(asStored)
      .reduce((digest, message) => digestOf(JSON.stringify([digest, message.role, identityOf(message)])), this.project);
  }

  /** Stored agents are filed under these, so the way that they are computed must never change. */
  #keysWithoutSession(folder: string, label: string | undefined): string[] {
    const opening = this.messages.find(
      (message): message is UserMessage => message.role === "user" && !isReminder(message),
    );
    const byOpening = `opening-${digestOf(JSON.stringify([folder, opening ? lastingParts(asStored(opening).content) : []]))}`;
    // The conversation may have begun before labels were read.
    return label === undefined ? [byOpening] : [`label-${digestOf(label)}`, byOpening];
  }
}

/** Long texts are joined as they are, since escaping them as JSON would take several times as long as hashing them. */
function spellOut(message: Message): string {
  const parts = message.content.map((part) => {
    if (part.type === "tool-call") return JSON.stringify([part.id, part.input]);
    return part.type === "image" ? `image ${part.data}` : `${part.transient ? "passing" : "text"} ${part.text}`;
  });
  return [message.role, message.role === "tool" ? message.callId : "", ...parts].join("\0");
}
