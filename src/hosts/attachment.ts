// Decides what becomes of an attached file. Cursor takes images and text, a PDF is turned into text, and the model is
// told of anything else.
import type { ContentPart } from "../contract/step.ts";
import { decodeText } from "../system/text.ts";
import { startsLikePdf, type UnreadPdf } from "./pdf.ts";

/** How each kind of image begins, in hexadecimal. */
const IMAGE_SIGNATURES = {
  "image/png": /^89504e47/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^47494638/,
  "image/webp": /^52494646.{8}57454250/,
};
/** Enough base64 for the longest signature. */
const SIGNATURE_LENGTH = 32;
const NOT_BASE64 = /[^\w+/=\s-]/;
const BINARY_TYPE = /^(image|audio|video|font)\//;
const PDF_TYPE = /^application\/pdf\b/i;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)$/;
const CHARSET = /;\s?charset="?([\w.:-]+)/i;

/**
 * A file in base64 as Cursor can take it, or undefined if it is no image, text or PDF. Clients often declare the wrong
 * media type, so images and PDFs are known by their bytes. A history with a PDF must go through `readPdfs`.
 */
export function attachmentPart(mediaType: string, data: string, filename: string): ContentPart | undefined {
  if (NOT_BASE64.test(data)) return undefined;
  const start = Buffer.from(data.slice(0, SIGNATURE_LENGTH), "base64");
  const [imageType] =
    Object.entries(IMAGE_SIGNATURES).find(([, signature]) => signature.test(start.toString("hex"))) ?? [];
  if (imageType) return { type: "image", mediaType: imageType, data };
  if (PDF_TYPE.test(mediaType) || startsLikePdf(start.toString())) return unreadPdf(mediaType, data, filename);
  const text = readText(mediaType, data);
  return text === undefined ? undefined : attachedText(filename, text);
}

function unreadPdf(mediaType: string, base64: string, filename: string): UnreadPdf {
  const text = missingAttachment(filename, mediaType);
  return { type: "text", text, storedAs: text, pdf: { base64, filename } };
}

function readText(mediaType: string, data: string): string | undefined {
  const [type = ""] = mediaType.toLowerCase().split(";", 1);
  const isDeclaredText = TEXT_TYPE.test(type);
  if (!isDeclaredText && BINARY_TYPE.test(type)) return undefined;
  const bytes = Buffer.from(data, "base64");
  const charset = CHARSET.exec(mediaType)?.[1];
  // Text that names no charset and is not UTF-8 is read as browsers read it.
  const text = decodeText(bytes, charset) ?? (isDeclaredText && !charset ? decodeText(bytes, "latin1") : undefined);
  return text?.includes("\0") ? undefined : text;
}

export function attachedText(filename: string, text: string): ContentPart {
  return { type: "text", text: `Attached file ${filename}:\n${text}` };
}

/** What the model is told in place of a file. Stored conversations are recognised by these exact words. */
export function missingAttachment(filename: string, mediaType: string): string {
  return `[The attachment ${filename} (${mediaType}) cannot be passed to Cursor. Tell the user so.]`;
}
