// Turns bytes that a user or a client gave us into text. A host's start must not import this, since the decoder is large.
import { getBOMEncoding, normalizeEncoding, TextDecoder } from "@exodus/bytes/encoding.js";

/** A byte order mark overrides `charset`. Undefined if the charset is unknown, or the bytes are not text in it. */
export function decodeText(bytes: Uint8Array, charset = "utf-8"): string | undefined {
  const encoding = getBOMEncoding(bytes) ?? normalizeEncoding(charset);
  if (!encoding || encoding === "replacement") return undefined;
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    if (error instanceof TypeError) return undefined;
    throw error;
  }
}
