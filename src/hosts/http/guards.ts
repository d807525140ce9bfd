import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { HttpError } from "./errors.ts";

/** Any port, since a tunnel may change it. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
/** A container's names for the machine that it runs on. Nobody can register a name under `.internal`. */
const CONTAINER_HOST = /^host\.(docker|containers|lima|orb)\.internal(:\d+)?$/i;
/** Desktop apps, editors' web views and browser extensions. No web page can have one of these origins. */
const APP_ORIGINS = [
  /^(tauri|wails|app|capacitor|vscode-webview|vscode-file|(chrome|moz|safari-web)-extension):\/\/[\w.-]+$/i,
  /^https?:\/\/(tauri|wails)\.localhost$/i,
];

const isAppOrigin = (origin: string): boolean => APP_ORIGINS.some((pattern) => pattern.test(origin));

/** Keeps out web pages: one on another site sends its Origin, and one that rebinds its name sends its Host. */
export function requireLocal({ host = "", origin }: IncomingHttpHeaders): void {
  if (!LOOPBACK.test(host) && !CONTAINER_HOST.test(host)) {
    const remedy = "Use 127.0.0.1, localhost or, from a container, host.docker.internal.";
    throw new HttpError("foreign-request", `The Host header names another machine. ${remedy}`);
  }
  if (origin !== undefined && !isAppOrigin(origin) && !LOOPBACK.test(origin.replace(/^https?:\/\//, ""))) {
    throw new HttpError("foreign-request", "The Origin header names another site. Call from a local program instead.");
  }
}

/** The headers that let an app's web view read our replies. Undefined for any other origin, a page on localhost included. */
export function corsHeaders(headers: IncomingHttpHeaders): Record<string, string> | undefined {
  if (headers.origin === undefined || !isAppOrigin(headers.origin)) return undefined;
  return {
    "access-control-allow-origin": headers.origin,
    "access-control-allow-methods": "GET, POST, DELETE",
    "access-control-allow-headers": headers["access-control-request-headers"] ?? "",
    "access-control-allow-private-network": "true",
    "access-control-expose-headers": "*",
    vary: "Origin",
  };
}

export function requireToken(headers: IncomingHttpHeaders, token: string): void {
  const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  const offered = [bearer, headers["x-api-key"]].filter((value) => typeof value === "string");
  if (offered.some((value) => timingSafeEqual(digest(value), digest(token)))) return;
  const problem = offered.length > 0 ? "The token is wrong" : "The request has no token";
  const remedy = "Run `anycursor token` and use what it prints as the API key. It is not your Cursor key.";
  throw new HttpError("token-rejected", `${problem}. ${remedy}`);
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
