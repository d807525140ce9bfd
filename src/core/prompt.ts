// Turns messages into the one prompt that a run takes: a labelled transcript of the past, then what is new.
import { type ContentPart, type ImagePart, type Message, textOf } from "../contract/step.ts";
import { BridgeError } from "../contract/errors.ts";
import { digestOf } from "../contract/records.ts";
import type { Prompt } from "../contract/ports.ts";
import { howToReadOn, outputOf } from "./pages.ts";
import { estimateTokens, TOKENS_PER_IMAGE } from "../contract/tokens.ts";

const LABELS = {
  rebuild: "Below is the record of this conversation so far.",
  "catch-up":
    "Below is the record of the latest part of this conversation. You may already have some of it; " +
    "where your memory differs, the record is right.",
};
const PAST_ONLY =
  "It is the past: its tool calls have already run, so do not run them again, and do not imitate its format. " +
  "To use a tool, call it.";
const OWN_TOOLS =
  "You had your built-in tools then, and the record may not show all that they did: " +
  "check the state of the project before you do anything a second time.";
const GO_ON = "Go on from where the conversation stopped.";
const IMAGE_LEFT_OUT =
  "[An image was left out here, because the model's provider refused an image in this conversation as too large. " +
  "If you need it, ask for or make a copy of at most 2000 pixels a side.]";
const SHORTENED_TO = 300;

interface Entry {
  heading: string;
  text: string;
  images: ImagePart[];
  /** For a tool's result, its text as `anycursor_read_more` knows it. */
  output?: string;
}

export interface PromptOptions {
  kind: keyof typeof LABELS;
  /** Messages before this index were sent in an earlier step, so they go into the transcript even if no reply follows them. */
  firstUnsent: number;
  /** Tokens that the transcript may take. New messages are sent whole, whatever their size. */
  room: number;
  hadCursorTools?: boolean;
  /** The run has `anycursor_read_more`, so shortened output can say how to read the rest. */
  canReadMore?: boolean;
}

const imagesOf = (content: ContentPart[]): ImagePart[] => content.filter((part) => part.type === "image");

export function composePrompt(messages: Message[], options: PromptOptions): Prompt {
  const { kind, firstUnsent, room, hadCursorTools } = options;
  const lastTurn = messages.findLastIndex((message) => message.role !== "user") + 1;
  const split = firstUnsent < messages.length ? Math.max(lastTurn, firstUnsent) : lastTurn;
  const fresh = messages.slice(split).flatMap((message) => (message.role === "user" ? message.content : []));
  const freshText = textOf(fresh) || (fresh.length > 0 ? "See the attachment." : GO_ON);
  if (split === 0) return { text: freshText, images: imagesOf(fresh) };

  const entries = toEntries(messages.slice(0, split));
  shortenToFit(entries, room, options.canReadMore);
  return {
    text: `${render(entries, hadCursorTools ? `${LABELS[kind]} ${OWN_TOOLS}` : LABELS[kind])}\n\n${freshText}`,
    images: [...entries.flatMap((entry) => entry.images), ...imagesOf(fresh)],
  };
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
      return message.content.map((part) => {
        if (part.type === "text")
          return { heading: part.transient ? "note" : "assistant", text: part.text, images: [] };
        const fate = answered.has(part.id) ? "" : " (interrupted: it may or may not have run)";
        const text = typeof part.input === "string" ? part.input : JSON.stringify(part.input ?? {});
        return { heading: `call ${part.id} of tool ${part.name}${fate}`, text, images: [] };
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

/** Shortens tool output, oldest first, until the entries fit. */
function shortenToFit(entries: Entry[], room: number, canReadMore = false): void {
  let size = entries.reduce((sum, entry) => sum + sizeOf(entry), 0);
  for (const entry of entries) {
    if (size <= room) return;
    const { output } = entry;
    if (output === undefined || (entry.text.length <= 2 * SHORTENED_TO && entry.images.length === 0)) continue;
    size -= sizeOf(entry);
    const start = entry.text.slice(0, SHORTENED_TO).toWellFormed();
    const omitted = `${entry.text.length - start.length} characters and ${entry.images.length} images`;
    const hasMore = canReadMore && start.length < output.length;
    const advice = hasMore ? ` ${howToReadOn(output, Buffer.byteLength(start))}` : "";
    entry.text = `${start}\n[Shortened to fit the context window: ${omitted} left out.]${advice}`;
    entry.images = [];
    size += sizeOf(entry);
  }
  if (size > room) throw new BridgeError("context-overflow", `its history alone is about ${size} tokens`);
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
  const legend = `Each entry starts with a line that begins "--${mark}".`;
  return [`${label} ${PAST_ONLY} ${legend}`, `<record-${mark}>`, ...body, `</record-${mark}>`].join("\n");
}
