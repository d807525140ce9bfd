import type { IncomingMessage } from "node:http";
import type { Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate, createZstdDecompress } from "node:zlib";
import { messageOf } from "../../contract/errors.ts";
import { decodeText } from "../../system/text.ts";
import { HttpError } from "./errors.ts";

const MAX_MEGABYTES = 64;
const MAX_DEPTH = 128;
/** More than fit any model's window. Each value takes time to check, during which the server does nothing else. */
const MAX_VALUES = 1_000_000;
const QUOTE = 0x22;
const [BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from("\\,[]{}");

const DECOMPRESSORS = new Map<string, () => Transform>([
  ["gzip", createGunzip],
  ["deflate", createInflate],
  ["br", createBrotliDecompress],
  ["zstd", createZstdDecompress],
]);

/** Reads a JSON body, and stops reading as soon as it is known to be too large or too deep. */
export async function readBody(incoming: IncomingMessage): Promise<unknown> {
  const encoding = incoming.headers["content-encoding"]?.toLowerCase() || "identity";
  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor && encoding !== "identity") {
    const remedy = `Send it uncompressed, or use one of ${[...DECOMPRESSORS.keys()].join(", ")}.`;
    throw new HttpError("body-encoded", `The body has a Content-Encoding that is not supported. ${remedy}`);
  }
  checkSize(Number(incoming.headers["content-length"] ?? 0));
  // The socket must outlive a refusal, to carry it.
  const chunks = incoming.iterator({ destroyOnReturn: false });
  if (!decompressor) return parse(await collect(chunks, shapeChecker(), "The body broke off. Send it again."));

  const damaged = `The body is not valid ${encoding}. Send it again, or uncompressed.`;
  const compressed = await collect(chunks, () => {}, damaged);
  return parse(await collect(decompressor().end(compressed), shapeChecker(), damaged));
}

/** `failure` is the message for a stream that fails. */
async function collect(
  stream: AsyncIterable<Buffer>,
  check: (chunk: Buffer) => void,
  failure: string,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      size += chunk.length;
      checkSize(size);
      check(chunk);
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof HttpError ? error : new HttpError("invalid-request", failure);
  }
  return Buffer.concat(chunks);
}

function parse(bytes: Buffer): unknown {
  try {
    return JSON.parse(decodeText(bytes) ?? "");
  } catch (error) {
    // The parser's own message quotes the body.
    const place = /at position \d+/.exec(messageOf(error))?.[0];
    const problem = bytes.length === 0 ? "is empty" : `is not valid JSON${place ? ` ${place}` : ""}`;
    throw new HttpError("invalid-request", `The body ${problem}. Send one JSON object, in UTF-8.`);
  }
}

function checkSize(bytes: number): void {
  if (bytes <= MAX_MEGABYTES * 1024 * 1024) return;
  const remedy = "Compact the conversation, or attach fewer or smaller images.";
  throw new HttpError("body-too-large", `The body is over ${MAX_MEGABYTES} MB. ${remedy}`);
}

/** Follows the nesting of JSON and counts its values, from chunk to chunk. Most of a body is strings, and it jumps over those. */
function shapeChecker(): (chunk: Buffer) => void {
  let depth = 0;
  let values = 0;
  let inString = false;
  let isEscaped = false;
  return (chunk) => {
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (isEscaped) isEscaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) {
        const quote = chunk.indexOf(QUOTE, index);
        const last = (quote < 0 ? chunk.length : quote) - 1;
        isEscaped = countBackslashes(chunk, index, last) % 2 === 1;
        index = last;
      } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
      else if ((byte === OPEN_LIST || byte === OPEN_OBJECT) && ++depth > MAX_DEPTH) {
        throw new HttpError("invalid-request", `The body is nested over ${MAX_DEPTH} levels deep. Flatten it.`);
      } else if (byte === COMMA && ++values >= MAX_VALUES) {
        throw new HttpError("body-too-large", "The body has over a million JSON values. Compact the conversation.");
      }
    }
  };
}

/** The length of the run of backslashes that ends at `last`, and begins no earlier than `first`. */
function countBackslashes(chunk: Buffer, first: number, last: number): number {
  let count = 0;
  while (last - count >= first && chunk[last - count] === BACKSLASH) count++;
  return count;
}
