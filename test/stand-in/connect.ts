// Connect-RPC framing: one flag byte, a big-endian length, then the payload.
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Http2ServerRequest } from "node:http2";
import type { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import type { ErrorText } from "./messages.ts";
import { encode } from "./schema.ts";

export type HttpRequest = IncomingMessage | Http2ServerRequest;

export interface HttpResponse extends Writable {
  writeHead(status: number, headers: OutgoingHttpHeaders): Writable;
  flushHeaders?(): void;
}

export interface ConnectError {
  code: string;
  message: string;
  /** `error` is a value of Cursor's own error enum. An `action`, such as "upgrade", makes the failure final. */
  details?: ErrorText & { error?: number; action?: string };
}

const COMPRESSED = 1;
const END_OF_STREAM = 2;

export function frame(payload: Buffer, flags = 0): Buffer {
  const head = Buffer.from([flags, 0, 0, 0, 0]);
  head.writeUInt32BE(payload.length, 1);
  return Buffer.concat([head, payload]);
}

/** The last frame of a response. Leave `error` out for success. */
export function endFrame(error?: ConnectError): Buffer {
  const text = { ...error?.details, analytics: { action: error?.details?.action } };
  const details = error?.details && [
    {
      type: "aiserver.v1.ErrorDetails",
      value: encode("ErrorDetails", { error: error.details.error, details: text }).toString("base64"),
    },
  ];
  return frame(Buffer.from(JSON.stringify(error ? { error: { ...error, details } } : {})), END_OF_STREAM);
}

/** Returns a function to feed with chunks; it calls `onPayload` once per whole frame. */
export function frameReader(onPayload: (payload: Buffer) => void): (chunk: Buffer) => void {
  let pending = Buffer.alloc(0);
  return (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 5 && pending.length >= 5 + pending.readUInt32BE(1)) {
      const end = 5 + pending.readUInt32BE(1);
      const payload = pending.subarray(5, end);
      const compressed = pending.readUInt8(0) & COMPRESSED;
      pending = pending.subarray(end);
      onPayload(compressed ? gunzipSync(payload) : payload);
    }
  };
}

export async function readBody(request: HttpRequest): Promise<Buffer> {
  const body = await buffer(request);
  return request.headers["content-encoding"] === "gzip" ? gunzipSync(body) : body;
}
