// Turns messages into the one prompt that a run takes: a labelled transcript of the past, then what is new.
import { type ContentPart, type ImagePart, isTransient, type Message, textOf } from "../contract/step.ts";
import { BridgeError } from "../contract/errors.ts";
import { digestOf } from "../contract/records.ts";
import type { Prompt } from "../contract/ports.ts";
import { howToReadOn, idOf, outputOf } from "./pages.ts";
import { estimateTokens, TOKENS_PER_IMAGE } from "../contract/tokens.ts";

const PAST_ONLY =
  "It is the past: its tool calls have already run, so do not run them again, and do not imitate its format. " +
  "To use a tool, call it.";
const LABELS = {
  rebuild: `Below is the record of this conversation so far. ${PAST_ONLY}`,
  "catch-up":
    "Below is the record of the latest part of this conversation. You may already have some of it; " +
    `where your memory differs, the record is right. ${PAST_ONLY}`,
  remainder:
    "Your last run was interrupted. Here is what you lack of it. Calls with a result have run: do not run them again.",
};
export type PromptKind = keyof typeof LABELS;
const OWN_TOOLS =
  "You had your built-in tools then, and the record may not show all that they did: " +
  "check the state of the project before you do anything a second time.";
const GO_ON = "Go on from where the conversation stopped.";
const IMAGE_LEFT_OUT =
  "[An image was left out here, because the model's provider refused an image in this conversation as too large. " +
  "If you need it, ask for or make a copy of at most 2000 pixels a side.]";
const SHORTENED_TO = 300;
/** Cursor is reported to cut either end of a large message, so above this size the request stands at both. */
const LARGE_PROMPT_TOKENS = 20_000;
const REQUEST_EDGE = 4000;

interface Entry {
  heading: string;
  text: string;
  images: ImagePart[];
  /** For a tool's result, its text as `anycursor_read_more` knows it. */
  output?: string;
  isCall?: boolean;
}

export interface PromptOptions {
  kind: PromptKind;
  /** Messages before this index were sent in an earlier step, so they go into the transcript even if no reply follows them. */
  firstUnsent: number;
  /** Tokens that the transcript may take. New messages are sent whole, whatever their size. */
  room: number;
  /** A transcript that cannot be shortened to `room` is refused, unless it stays within this. */
  limit?: number;
  /** Our own notes, which go before what is new. */
  notes?: ContentPart[];
  hadCursorTools?: boolean;
  /** The run has `anycursor_read_more`, so shortened output can say how to read the rest. */
  canReadMore?: boolean;
}

const imagesOf = (content: ContentPart[]): ImagePart[] => content.filter((part) => part.type === "image");

export function composePrompt(messages: Message[], options: PromptOptions): Prompt {
  const { kind, firstUnsent, room, limit = room, notes = [], hadCursorTools } = options;
  const lastTurn = messages.findLastIndex((message) => message.role !== "user") + 1;
  const split = firstUnsent < messages.length ? Math.max(lastTurn, firstUnsent) : lastTurn;
  const fresh = messages.slice(split).flatMap((message) => (message.role === "user" ? message.content : []));
  const words = textOf(fresh) || (fresh.length > 0 ? "See the attachment." : GO_ON);
  const text = [textOf(notes), words].filter(Boolean).join("\n\n");
  const images = imagesOf([...notes, ...fresh]);
  if (split === 0) return { text, images };

  const entries = toEntries(messages.slice(0, split));
  const size = shortenToFit(entries, room - estimateTokens(text), options.canReadMore);
  if (size > limit) throw new BridgeError("context-overflow", `its history alone is about ${size} tokens`);
  const lead = size > LARGE_PROMPT_TOKENS ? previewRequest(messages) : "";
  const record = render(entries, hadCursorTools ? `${LABELS[kind]} ${OWN_TOOLS}` : LABELS[kind]);
  return { text: `${lead}${record}\n\n${text}`, images: [...entries.flatMap((entry) => entry.images), ...images] };
}

/** Our notes as the parts of one message. Hosts use the same tag, so models know that it is not the user speaking. */
export function asNote(parts: ContentPart[]): ContentPart[] {
  if (parts.length === 0) return [];
  const text = `<system-reminder>\n${textOf(parts)}\n</system-reminder>`;
  return [{ type: "text", text, transient: true }, ...imagesOf(parts)];
}

function previewRequest(messages: Message[]): string {
  const said = messages.map((each) =>
    each.role === "user" ? textOf(each.content.filter((part) => !isTransient(part))) : "",
  );
  const request = said.findLast(Boolean) ?? "";
  const shown =
    request.length > 2 * REQUEST_EDGE
      ? `${request.slice(0, REQUEST_EDGE)}\n[…]\n${request.slice(-REQUEST_EDGE)}`.toWellFormed()
      : request;
  return shown && `The user's latest message, which you will meet again in its place below, is:\n${shown}\n\n`;
}

/** The same messages with a note in the place of each image, for a provider that refuses one of them. */
export function withoutImages(messages: Message[]): Message[] {
  const note = { type: "text", text: IMAGE_LEFT_OUT } as const;
  return messages.map((message) =>
    message.role === "assistant"
      ? message
      : { ...message, content: message.content.map((part) => (part.type === "image" ? note : part)) },
  );
}

function toEntries(messages: Message[]): Entry[] {
  const answered = new Set(messages.flatMap((message) => (message.role === "tool" ? [message.callId] : [])));
  return messages.flatMap((message): Entry[] => {
    if (message.role === "assistant") {
      const said = message.content.filter((part) => part.type !== "text" || part.text);
      return said.map((part) => {
        if (part.type === "text")
          return { heading: part.transient ? "note" : "assistant", text: part.text, images: [] };
        const fate = answered.has(part.id) ? "" : " (interrupted: it may or may not have run)";
        const text = typeof part.input === "string" ? part.input : JSON.stringify(part.input ?? {});
        return { heading: `call ${part.id} of tool ${part.name}${fate}`, text, images: [], isCall: true };
      });
    }
    const content = { text: textOf(message.content), images: imagesOf(message.content) };
    if (message.role === "user") return [{ heading: "user", ...content }];
    const heading = `${message.isError ? "error from" : "result of"} call ${message.callId}`;
    return [{ heading, ...content, output: outputOf(message.content) }];
  });
}

function sizeOf({ heading, text, images }: Entry): number {
  const marker = 4;
  return marker + estimateTokens(heading + text) + images.length * TOKENS_PER_IMAGE;
}

/** Shortens tool output and then the arguments of calls, oldest first, until the entries fit. Returns their size. */
function shortenToFit(entries: Entry[], room: number, canReadMore = false): number {
  let size = entries.reduce((sum, entry) => sum + sizeOf(entry), 0);
  const results = entries.filter(({ output }) => output !== undefined);
  for (const entry of [...results, ...entries.filter(({ isCall }) => isCall)]) {
    if (size <= room) break;
    const { output = "" } = entry;
    if (entry.text.length <= 2 * SHORTENED_TO && entry.images.length === 0) continue;
    size -= sizeOf(entry);
    const start = entry.text.slice(0, SHORTENED_TO).toWellFormed();
    const omitted = `${entry.text.length - start.length} characters and ${entry.images.length} images`;
    const hasMore = canReadMore && start.length < output.length;
    const advice = hasMore ? ` ${howToReadOn(idOf(output), Buffer.byteLength(start))}` : "";
    entry.text = `${start}\n[Shortened to fit the context window: ${omitted} left out.]${advice}`;
    entry.images = [];
    size += sizeOf(entry);
  }
  return size;
}

function render(entries: Entry[], label: string): string {
  // The mark is derived from the content, so no tool output can contain it and pose as the user.
  const mark = digestOf(entries.map((entry) => entry.text).join("\n")).slice(0, 8);
  let imageNumber = 0;
  const body = entries.flatMap(({ heading, text, images }) => [
    `--${mark} ${heading}`,
    text,
    ...images.map(() => `[attached image ${++imageNumber}]`),
  ]);
  const legend = `Each entry starts with "--${mark}".`;
  return [`${label} ${legend}`, `<record-${mark}>`, ...body, `</record-${mark}>`].join("\n");
}

/** It is no `context-overflow`, on which a host would compact and send the same message again, at a cost each time. */
export function messageTooLarge(detail: string): BridgeError {
  const remedy = "Send a shorter message, or choose a model with a larger window.";
  return new BridgeError("request-rejected", detail, { remedy });
}
