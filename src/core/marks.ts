// How a message is recognised when the host sends it again, perhaps rewritten. A mark holds digests and ids, never text.
import { randomBytes } from "node:crypto";
import { digestOf, type MessageMark, type ReplyMark, shortDigestOf } from "../contract/records.ts";
import { type AssistantMessage, type ContentPart, isTransient, type Message, textOf } from "../contract/step.ts";

const REPLY_START_LENGTH = 48;
/** The second form is that of conversations stored by the first release. */
const OWN_CALL_ID = /^call([0-9a-f]{20}|_[\w-]{12})$/;
const MAX_PLACEHOLDER_LENGTH = 300;
/** What hosts put in the place of an old result: no words at all, words in brackets, or words that say so. */
const PLACEHOLDERS = [
  /^[^\p{L}\p{N}]*$/u,
  /^[[(]\p{L}[^\n"]*[\])]$/u,
  /\b(blanked|cleared|compacted|elided|omitted|pruned|truncated|(output|result|content) removed)\b/i,
];

/** How much may differ. A host with sessions rewrites more, and within its session an id is proof enough. */
export interface Leniency {
  /** After a model switch such a host puts the old model's reasoning in front of the reply, as text. */
  textMayLead: boolean;
  /** A call or a result counts by its id alone, whoever made the id. */
  idsSuffice: boolean;
}

/** Only letters and digits, since some clients strip everything else. */
export function newCallId(): string {
  return `call${randomBytes(10).toString("hex")}`;
}

/** A user message that holds nothing but text which the host will move or drop. */
export const isReminder = (message?: Message): boolean =>
  message?.role === "user" && message.content.every(isTransient);

export const lastingParts = (content: ContentPart[]): string[] =>
  content.filter((part) => !isTransient(part)).map((part) => (part.type === "text" ? part.text : part.data));

export const callIds = ({ content }: AssistantMessage): string[] =>
  content.flatMap((part) => (part.type === "tool-call" ? [part.id] : []));

export const replyTexts = ({ content }: AssistantMessage): string[] =>
  content.flatMap((part) => (part.type === "text" && !part.transient && part.text.trim() ? [part.text] : []));

export const isEmptyReply = ({ calls, texts }: ReplyMark): boolean => calls.length + texts.length === 0;

/** Hosts trim and rejoin a reply's text, so white space does not count. */
const squeeze = (text: string): string => text.replace(/\s+/g, "");
const digestOfResult = (content: ContentPart[]): string => shortDigestOf(JSON.stringify(lastingParts(content)));

export function digestOfReplyText(text: string): string {
  return digestOf(squeeze(text));
}

/** A host that aborts may not have stored the last deltas, so an aborted reply is known by how it starts. */
export function digestOfReplyStart(text: string): string {
  return digestOf(squeeze(text).slice(0, REPLY_START_LENGTH));
}

/** Marks each of the forms in which a reply's text may come back. */
export function markTexts(forms: string[]): Pick<ReplyMark, "texts" | "lengths"> {
  const distinct = [...new Set(forms.map(squeeze))].filter(Boolean);
  return { texts: distinct.map(digestOf), lengths: distinct.map(({ length }) => length) };
}

export function markOf(message: Message, { textMayLead }: Pick<Leniency, "textMayLead">): MessageMark {
  switch (message.role) {
    case "user":
      return { role: "user", parts: lastingParts(message.content).map(shortDigestOf) };
    case "tool":
      return { role: "tool", callId: message.callId, digest: digestOfResult(message.content) };
    case "assistant": {
      const parts = replyTexts(message);
      const forms = [parts.join(""), ...(textMayLead ? parts.slice(-1) : [])];
      return { role: "assistant", calls: callIds(message), abandoned: [], ...markTexts(forms) };
    }
  }
}

/** A message is `shortened` if it lacks some of what the mark covers, and holds nothing that the mark does not. */
export function compare(
  message: Message | undefined,
  mark: MessageMark,
  leniency: Leniency,
): "same" | "shortened" | "different" {
  if (mark.role === "assistant") return isReply(message, mark, leniency) ? "same" : "different";
  if (mark.role === "user" && message?.role === "user") {
    const parts = lastingParts(message.content).map(shortDigestOf);
    if (!isSubsequence(parts, mark.parts)) return "different";
    return parts.length === mark.parts.length ? "same" : "shortened";
  }
  if (mark.role === "tool" && message?.role === "tool" && message.callId === mark.callId) {
    if (leniency.idsSuffice || digestOfResult(message.content) === mark.digest) return "same";
    return OWN_CALL_ID.test(mark.callId) && isPlaceholder(message.content) ? "shortened" : "different";
  }
  return "different";
}

/** Whether the message is this reply, perhaps with text that the host has added after it. */
export function isReply(message: Message | undefined, reply: ReplyMark, leniency: Leniency): boolean {
  if (message?.role !== "assistant") return false;
  const calls = callIds(message).filter((id) => !reply.abandoned.includes(id));
  if (calls.length !== reply.calls.length || !reply.calls.every((id) => calls.includes(id))) return false;
  if (calls.length > 0 && (leniency.idsSuffice || calls.every((id) => OWN_CALL_ID.test(id)))) return true;
  if (reply.texts.length === 0) return replyTexts(message).length === 0;
  return readings(message, leniency).some(
    (text) =>
      reply.texts.includes(digestOfReplyText(text)) ||
      reply.texts.some((digest, index) => startsWith(text, digest, reply.lengths?.[index])),
  );
}

/** Whether the message is a reply that starts as this aborted one did. */
export function isAbortedReply(message: Message | undefined, reply: ReplyMark, leniency: Leniency): boolean {
  if (message?.role !== "assistant") return false;
  return readings(message, leniency).some((text) => reply.texts.includes(digestOfReplyStart(text)));
}

/** What the reply's own text may be, given that any number of the first parts may be reasoning. */
function readings(message: AssistantMessage, { textMayLead }: Leniency): string[] {
  const parts = replyTexts(message);
  return textMayLead ? parts.map((_, first) => parts.slice(first).join("\n")) : [parts.join("\n")];
}

/** Added text has to start after a space or a sentence's end. Otherwise "10" would pass for "1", and "No, but" for "No". */
function startsWith(text: string, digest: string, length = 0): boolean {
  let end = 0;
  for (let counted = 0; counted < length && end < text.length; end++) {
    if (text.charAt(end).trim()) counted++;
  }
  const isBreak = !text.charAt(end).trim() || /[.!?。]/.test(text.charAt(end - 1));
  return length > 0 && isBreak && digestOfReplyText(text.slice(0, end)) === digest;
}

function isPlaceholder(content: ContentPart[]): boolean {
  const text = textOf(content.filter((part) => !isTransient(part))).trim();
  const isShortText = text.length <= MAX_PLACEHOLDER_LENGTH && content.every((part) => part.type === "text");
  return isShortText && PLACEHOLDERS.some((pattern) => pattern.test(text));
}

function isSubsequence(some: string[], all: string[]): boolean {
  let found = 0;
  for (const item of all) if (item === some[found]) found++;
  return found === some.length;
}
