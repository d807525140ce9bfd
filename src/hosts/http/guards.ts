import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { HttpError } from "./errors.ts";

/** Any port, since a tunnel may change it. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/** Keeps out web pages: one on another site sends its Origin, and one that rebinds its name sends its Host. */
export function requireLocal({ host = "", origin }: IncomingHttpHeaders): void {
  if (!LOOPBACK.test(host)) {
    throw new HttpError("foreign-request", "The Host header names another machine. Use 127.0.0.1 or localhost.");
  }
  if (origin !== undefined && !LOOPBACK.test(origin.replace(/^https?:\/\//, ""))) {
    throw new HttpError("foreign-request", "The Origin header names another site. Call from a local program instead.");
  }
}

export function requireToken(headers: IncomingHttpHeaders, token: string): void {
  const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  const offered = [bearer, headers["x-api-key"]].filter((value) => typeof value === "string");
  if (offered.some((value) => timingSafeEqual(digest(value), digest(token)))) return;
  const problem = offered.length > 0 ? "The token is wrong" : "The request has no token";
  const remedy = 'Run "anycursor token" and use what it prints as the API key. It is not your Cursor key.';
  throw new HttpError("token-rejected", `${problem}. ${remedy}`);
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
