import type { IncomingMessage } from "node:http";
import { messageOf } from "../../contract/errors.ts";
import { HttpError } from "./errors.ts";

const MAX_MEGABYTES = 64;
const MAX_DEPTH = 128;
const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

/** Reads a JSON body, and stops reading as soon as it is known to be too large or too deep. */
export async function readBody(incoming: IncomingMessage): Promise<unknown> {
  if ((incoming.headers["content-encoding"] ?? "identity") !== "identity") {
    throw new HttpError("body-encoded", "The body has a Content-Encoding. Send it uncompressed.");
  }
  checkSize(Number(incoming.headers["content-length"] ?? 0));
  const checkDepth = depthChecker();
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    // The socket must outlive a refusal, to carry it.
    for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      size += chunk.length;
      checkSize(size);
      checkDepth(chunk);
      chunks.push(chunk);
    }
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)));
  } catch (error) {
    if (error instanceof HttpError) throw error;
    // The parser's own message quotes the body.
    const place = /at position \d+/.exec(messageOf(error))?.[0];
    const problem = size === 0 ? "is empty" : `is not valid JSON${place ? ` ${place}` : ""}`;
    throw new HttpError("invalid-request", `The body ${problem}. Send one JSON object, in UTF-8.`);
  }
}

function checkSize(bytes: number): void {
  if (bytes <= MAX_MEGABYTES * 1024 * 1024) return;
  const remedy = "Compact the conversation, or attach fewer or smaller images.";
  throw new HttpError("body-too-large", `The body is over ${MAX_MEGABYTES} MB. ${remedy}`);
}

function depthChecker(): (chunk: Buffer) => void {
  let depth = 0;
  let inString = false;
  let escaped = false;
  return (chunk) => {
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (escaped) escaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) escaped = byte === BACKSLASH;
      else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
      else if ((byte === OPEN_LIST || byte === OPEN_OBJECT) && ++depth > MAX_DEPTH) {
        throw new HttpError("invalid-request", `The body is nested over ${MAX_DEPTH} levels deep. Flatten it.`);
      }
    }
  };
}
