// Reads what a history holds, for every protocol. A client sends its whole history with each request, so refusing one
// item would end the session for good. Whatever cannot be read therefore becomes a short note to the model.
import { z } from "zod";
import { type ImagePart, textOf } from "../../contract/step.ts";
import { isObject } from "../../system/files.ts";
import { attachedText, attachmentPart, missingAttachment } from "../attachment.ts";
import { nameUnknownKind } from "./fields.ts";

export interface TextPart {
  type: "text";
  text: string;
}

type Part = TextPart | ImagePart;

/** Text that stands in for something that Cursor cannot be given. */
export interface Note extends TextPart {
  /** What it stands for, in words that are safe to log. */
  unread: string;
  /** Set if the client's input was at fault. The path leads from the note's place in the request to the field. */
  fault?: { path: PropertyKey[]; message: string; isBadAttachment?: boolean };
}

const LONGEST_EXCERPT = 2000;
const LONGEST_NAME = 200;
/** Fields that would mean nothing to a model. */
const OPAQUE_FIELDS = new Set(["id", "status", "signature", "encrypted_content", "cache_control"]);
const BINARY_DATA = /^(data:|[\w+/=-]{200})/;
const WEB_ADDRESS = /^https?:\/\//i;
const KIND_NAME = /^[\w.-]{1,60}$/;

export const textPart = (text: string): TextPart => ({ type: "text", text });
export const note = (text: string, unread: string): Note => ({ type: "text", text, unread });
export const isNote = (value: object): value is Note => "unread" in value;

/** A value as JSON, without the parts that only a program could read. */
export function readableJson(value: unknown): string {
  const readable = (key: string, inner: unknown): unknown => {
    if (OPAQUE_FIELDS.has(key)) return undefined;
    return typeof inner === "string" && BINARY_DATA.test(inner) ? "(binary data)" : inner;
  };
  return JSON.stringify(value, readable) ?? "null";
}

/** What `schema` makes of a value, or else a note that quotes the start of it. */
export function orNote<Value>(schema: z.ZodType<Value>): z.ZodType<Value | Note> {
  return z.unknown().transform((value): Value | Note => {
    const result = schema.safeParse(value, { error: nameUnknownKind });
    if (result.success) return result.data;
    const kind = isObject(value) ? (value.type ?? value.role) : undefined;
    const unread = typeof kind === "string" && KIND_NAME.test(kind) ? `an item of the kind ${kind}` : "a damaged item";
    const json = readableJson(value);
    const excerpt = json.length > LONGEST_EXCERPT ? `${json.slice(0, LONGEST_EXCERPT).toWellFormed()}…` : json;
    const text = `[Here the history has ${unread}, which cannot be passed on in its own form. As data, it reads: ${excerpt}]`;
    const [fault] = result.error.issues;
    return { ...note(text, unread), fault };
  });
}

/** A list in which no item can fail. A plain string stands for a text part, and a lone item for a list of one. */
export function listOf<Item>(item: z.ZodType<Item>): z.ZodType<(Item | Note)[]> {
  const toList = (value: unknown): unknown[] =>
    [value ?? []].flat().map((entry) => (typeof entry === "string" ? textPart(entry) : entry));
  return z.preprocess(toList, z.array(orNote(item))).default([]);
}

function missing(filename: string, kind: string): Note {
  const text = missingAttachment(filename.slice(0, LONGEST_NAME), kind.slice(0, LONGEST_NAME));
  return note(text, "an attachment that is no inline image, text or PDF");
}

function fromBase64(mediaType: string, data: string, filename = "unnamed"): Part {
  return attachmentPart(mediaType, data, filename) ?? missing(filename, mediaType);
}

/** The server fetches nothing, and has no store of files. The model gets the address, since it may have a tool for it. */
function fromUrl(url: string | null | undefined, filename?: string): Part {
  if (!url) return missing(filename ?? "unnamed", "a file that is stored with another provider");
  if (WEB_ADDRESS.test(url)) return missing(url, "a link, which was not fetched");
  const comma = url.indexOf(",");
  const head = url.startsWith("data:") && comma > 0 ? url.slice("data:".length, comma) : undefined;
  if (head?.endsWith(";base64")) return fromBase64(head.slice(0, -";base64".length), url.slice(comma + 1), filename);

  // Without `;base64`, a data URL is percent-encoded. A value that is no URL at all may be a file's bare base64.
  const data = head === undefined ? url : percentDecode(url.slice(comma + 1)).toString("base64");
  const part = attachmentPart(head ?? "", data, filename ?? "unnamed");
  if (part) return part;
  const message = "This is no data URL. Send the content as data:<media type>;base64,<data>";
  const damaged: Note = {
    ...missing(filename ?? "unnamed", "damaged"),
    fault: { path: [], message, isBadAttachment: true },
  };
  return damaged;
}

function percentDecode(text: string): Buffer {
  const bytes = Buffer.from(text).toString("latin1");
  const toByte = (_escape: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));
  return Buffer.from(bytes.replace(/%([\da-f]{2})/gi, toByte), "latin1");
}

const optionalText = z.string().nullish();
const plainText = z
  .object({ type: z.enum(["text", "input_text", "output_text"]), text: z.string() })
  .transform(({ text }) => textPart(text));

const openAiFile = z.object({ file_data: optionalText, file_url: optionalText, filename: optionalText });
const fromOpenAiFile = (file: z.output<typeof openAiFile>): Part =>
  fromUrl(file.file_data ?? file.file_url, file.filename ?? undefined);

const anthropicSource = z.discriminatedUnion("type", [
  z.object({ type: z.literal("base64"), media_type: z.string().default(""), data: z.string() }),
  z.object({ type: z.literal("text"), data: z.string() }),
  z.object({ type: z.literal("content"), content: listOf(plainText) }),
  z.object({ type: z.enum(["url", "file"]), url: optionalText }),
]);

function fromAnthropicSource(source: z.output<typeof anthropicSource>, filename: string): Part {
  if (source.type === "base64") return fromBase64(source.media_type, source.data, filename);
  if (source.type === "text") return attachedText(filename, source.data);
  if (source.type === "content") return attachedText(filename, textOf(source.content));
  return fromUrl(source.url, filename);
}

/** A part of a message in any protocol's form, since a session that changes provider carries the old one's parts along. */
export const contentPart = z.discriminatedUnion("type", [
  plainText,
  z.object({ type: z.literal("refusal"), refusal: z.string() }).transform(({ refusal }) => textPart(refusal)),
  z
    .object({
      type: z.enum(["image_url", "input_image", "computer_screenshot"]),
      image_url: z.union([optionalText, z.object({ url: z.string() }).transform(({ url }) => url)]).optional(),
    })
    .transform((image) => fromUrl(image.image_url)),
  z.object({ type: z.literal("file"), file: openAiFile }).transform(({ file }) => fromOpenAiFile(file)),
  openAiFile.extend({ type: z.literal("input_file") }).transform(fromOpenAiFile),
  z
    .object({ type: z.enum(["image", "document"]), title: optionalText, source: anthropicSource })
    .transform(({ title, source }) => fromAnthropicSource(source, title ?? "unnamed")),
  z
    .object({ type: z.enum(["input_audio", "input_video"]) })
    .transform(({ type }) => missing("unnamed", type === "input_audio" ? "audio" : "video")),
  z
    .object({ type: z.literal("search_result"), title: z.string(), source: z.string(), content: listOf(plainText) })
    .transform(({ title, source, content }) => textPart(`${title} (${source}):\n${textOf(content)}`)),
  // Cursor keeps its own thinking, so these are read as nothing.
  z.object({ type: z.enum(["thinking", "redacted_thinking", "reasoning"]) }).transform(() => textPart("")),
]);

export const content: z.ZodType<Part[]> = listOf(contentPart);
