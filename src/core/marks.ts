// How a message is recognised when the host sends it again, perhaps rewritten. A mark holds digests and ids, never text.
import { randomBytes } from "node:crypto";
import { digestOf, type MessageMark, type ReplyMark, shortDigestOf } from "../contract/records.ts";
import { type AssistantMessage, type ContentPart, isTransient, type Message, type ToolCall } from "../contract/step.ts";

const REPLY_START_LENGTH = 48;
/** The second form is that of conversations stored by the first release. */
const OWN_CALL_ID = /^call([0-9a-f]{20}|_[\w-]{12})$/;
/** How many characters of a line make its shape, and how many of its digest stand for that shape. */
const SHAPE_CHARACTERS = 8;
const SHAPE_DIGITS = 4;

/** Only letters and digits, since some clients strip everything else. */
export function newCallId(): string {
  return `call${randomBytes(10).toString("hex")}`;
}

export const isOwnCallId = (id: string): boolean => OWN_CALL_ID.test(id);

/** A user message that holds nothing but text which the host will move or drop. */
export const isReminder = (message?: Message): boolean =>
  message?.role === "user" && message.content.every(isTransient);

const contentOf = (part: ContentPart): string => (part.type === "text" ? part.text : part.data);

export const lastingParts = (content: ContentPart[]): string[] =>
  content.filter((part) => !isTransient(part)).map(contentOf);

/** The message as the first two releases sent it, with a note in the place of each PDF's text. */
export function asStored<Kind extends Message>(message: Kind): Kind {
  const content = message.content.map((part) =>
    "storedAs" in part && part.storedAs ? { ...part, text: part.storedAs } : part,
  );
  return { ...message, content };
}

/** The reminders in these messages, by their digests. What is transient in a reply is a note of ours instead. */
export function remindersIn(messages: Message[]): Map<string, ContentPart> {
  const parts = messages.flatMap((message) =>
    message.role === "assistant" ? [] : message.content.filter(isTransient),
  );
  return new Map(parts.map((part) => [shortDigestOf(contentOf(part).trim()), part]));
}

export const callsOf = ({ content }: AssistantMessage): ToolCall[] =>
  content.filter((part) => part.type === "tool-call");

export const callIds = (message: AssistantMessage): string[] => callsOf(message).map(({ id }) => id);

export const replyTexts = ({ content }: AssistantMessage): string[] =>
  content.flatMap((part) => (part.type === "text" && !part.transient && part.text.trim() ? [part.text] : []));

export const isEmptyReply = ({ calls, texts }: ReplyMark): boolean => calls.length + texts.length === 0;

/** Hosts trim and rejoin a reply's text, so white space does not count. */
export const squeeze = (text: string): string => text.replace(/\s+/g, "");

export const digestOfResult = (content: ContentPart[]): string => shortDigestOf(JSON.stringify(lastingParts(content)));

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

/** A call's arguments by name. Input that is no object is one argument without a name, and null is no value. */
export function argumentsOf(given: unknown): [name: string, value: unknown][] {
  const input = typeof given === "string" ? parseInput(given) : given;
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  return Object.entries(isObject ? input : { "": input }).filter(([, value]) => value !== null && value !== undefined);
}

/** Some protocols hand arguments back as JSON text. */
function parseInput(text: string): unknown {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch {
    return text;
  }
}

/** Arguments count as JSON values, so the order of their keys does not matter. */
export function markInput(input: unknown): Record<string, string> {
  const sorted = (_key: string, value: unknown): unknown =>
    typeof value === "object" && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return Object.fromEntries(
    argumentsOf(input).map(([name, value]) => [name, shortDigestOf(JSON.stringify(value, sorted))]),
  );
}

/** A user's words line by line, so that they are known in any arrangement of parts and messages. An image is one line. */
export function linesOf(content: ContentPart[]): ContentPart[] {
  return content.flatMap((part): ContentPart[] => {
    if (part.type === "image") return [part];
    const lines = part.transient ? [] : part.text.trim().split("\n");
    return lines.filter((line) => line.trim()).map((line) => ({ type: "text", text: line.trimEnd() }));
  });
}

/** It opens with the line's shape, which "Time: 9:05" shares with "Time: 10:41", and by which a host's notes are known. */
export function markLine(line: ContentPart): string {
  const text = contentOf(line);
  const shape = text.slice(0, 100).trim().replace(/\d+/g, "0").slice(0, SHAPE_CHARACTERS);
  return digestOf(shape).slice(0, SHAPE_DIGITS) + digestOf(text).slice(0, 12);
}

/** The shape of a run of marked lines is that of its first and its last. */
export function shapeOf(lines: string[]): string {
  return [lines[0], lines.at(-1)].map((line = "") => line.slice(0, SHAPE_DIGITS)).join("");
}

/** With `allowsReasoningPrefix`, a reply's first parts may be reasoning that the host shows as text. */
export function markOf(message: Message, allowsReasoningPrefix: boolean): MessageMark {
  switch (message.role) {
    case "user":
      return { role: "user", parts: linesOf(message.content).map(markLine) };
    case "tool":
      return { role: "tool", callId: message.callId, digest: digestOfResult(message.content) };
    case "assistant": {
      const parts = replyTexts(message);
      const texts = markTexts([parts.join(""), ...(allowsReasoningPrefix ? parts.slice(-1) : [])]);
      const inputs = callsOf(message).map(({ input }) => markInput(input));
      return { role: "assistant", calls: callIds(message), inputs, abandoned: [], ...texts };
    }
  }
}
