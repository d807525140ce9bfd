// The messages of a conversation as the service stores them: plain JSON, one blob for each.
import type { HistoryEntry, Image } from "./view.ts";

export const TOOL_SERVER = "custom-user-tools";
export const LOOK_UP = "GetMcpTools";
const WRAPPER = "CallMcpTool";
/** Leads a message in a form that only the service can read. */
const OPAQUE = "\u0001";

type Args = Record<string, unknown>;
type TextPart = { type: "text"; text: string };
type ImagePart = { type: "image" } & Image;
type CallPart = { type: "tool-call"; toolCallId: string; toolName: string; args: Args };
type ResultPart = {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  result: string;
  experimental_content: (TextPart | ImagePart)[];
};
type Part = TextPart | ImagePart | CallPart | ResultPart;

export interface StoredMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | Part[];
  providerOptions?: { cursor: { isSummary?: boolean; pendingToolCallStartedAtMs?: number } };
  /** The stored samples of earlier releases have each message in this form. */
  standIn?: HistoryEntry;
}

export type ModelCall = { id: string; name: string; args: Args };

export const SYSTEM_MESSAGE: StoredMessage = { role: "system", content: "This stands for Cursor's own prompt." };

const textPart = (text: string): TextPart => ({ type: "text", text });
const imageParts = (images: Image[] = []): ImagePart[] => images.map((image) => ({ type: "image", ...image }));
const partsOf = ({ content }: StoredMessage): Part[] => (typeof content === "string" ? [textPart(content)] : content);
const outerName = (name: string): string => (name === LOOK_UP ? name : WRAPPER);

export const userMessage = (text: string, images?: Image[]): StoredMessage => ({
  role: "user",
  content: [textPart(`<user_query>\n${text}\n</user_query>`), ...imageParts(images)],
});

export const summaryMessage = (text: string): StoredMessage => ({
  role: "user",
  content: text,
  providerOptions: { cursor: { isSummary: true } },
});

export function assistantMessage(text: string, calls: ModelCall[] = []): StoredMessage {
  const parts = calls.map(({ id, name, args }): CallPart => {
    const wrapped = name === LOOK_UP ? args : { server: TOOL_SERVER, toolName: name, arguments: args };
    return { type: "tool-call", toolCallId: id, toolName: outerName(name), args: wrapped };
  });
  return { role: "assistant", content: [...(text ? [textPart(text)] : []), ...parts] };
}

export function resultMessage({ id, name }: ModelCall, result: string, images?: Image[]): StoredMessage {
  const experimental_content = [textPart(result), ...imageParts(images)];
  const part: ResultPart = {
    type: "tool-result",
    toolCallId: id,
    toolName: outerName(name),
    result,
    experimental_content,
  };
  return { role: "tool", content: [part] };
}

export function callsIn(message: StoredMessage): ModelCall[] {
  return partsOf(message).flatMap((part) => {
    if (part.type !== "tool-call") return [];
    const { toolCallId: id, toolName, args } = part;
    const wrapped = args as { toolName: string; arguments: Args };
    return toolName === WRAPPER
      ? { id, name: wrapped.toolName, args: wrapped.arguments }
      : { id, name: toolName, args };
  });
}

export function firstMessageIn(messages: (StoredMessage | undefined)[]): string | undefined {
  const content = messages.find((message) => message?.role === "user")?.content;
  return typeof content === "string" && content.startsWith("<user_info>") ? content : undefined;
}

export function serialize(message: StoredMessage, isOpaque = false): string {
  const json = JSON.stringify(message);
  return isOpaque ? OPAQUE + Buffer.from(json).toString("base64") : json;
}

export function parse(text: string): StoredMessage {
  return JSON.parse(text.startsWith(OPAQUE) ? Buffer.from(text.slice(1), "base64").toString() : text);
}

/** The messages as scripts read them, with each call beside its result. Undefined stands for a lost message. */
export function toEntries(messages: (StoredMessage | undefined)[]): HistoryEntry[] {
  const calls = new Map<string, ModelCall>();
  return messages.flatMap((message): HistoryEntry | HistoryEntry[] => {
    if (!message) return { role: "missing" };
    if (message.standIn) return message.standIn;
    if (message.role === "system" || firstMessageIn([message])) return [];
    for (const call of callsIn(message)) calls.set(call.id, call);
    const parts = partsOf(message);
    if (message.role === "tool") return parts.flatMap((part) => toResultEntry(part, calls));
    const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
    if (message.role === "assistant") return text ? { role: "assistant", text } : [];
    if (message.providerOptions?.cursor.isSummary) return { role: "summary", text };
    return { role: "user", text: text.slice("<user_query>\n".length, -"\n</user_query>".length), ...imagesIn(parts) };
  });
}

function toResultEntry(part: Part, calls: Map<string, ModelCall>): HistoryEntry[] {
  if (part.type !== "tool-result") return [];
  const call = calls.get(part.toolCallId);
  return [
    call ? { role: "tool", ...call, text: part.result, ...imagesIn(part.experimental_content) } : { role: "missing" },
  ];
}

function imagesIn(parts: Part[]): { images?: Image[] } {
  const images = parts.flatMap((part) => (part.type === "image" ? { mimeType: part.mimeType, data: part.data } : []));
  return images.length > 0 ? { images } : {};
}
