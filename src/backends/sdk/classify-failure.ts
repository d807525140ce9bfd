import type { ErrorCode } from "../../contract/errors.ts";
import { codeByWording } from "../shared/wording.ts";
import type { Failure } from "./protocol.ts";

/** A failed run gives only text: "[connect code] words", or for errors with details "title detail" and no code. */
const CODE_PREFIX = /^\[(\w+)\]\s*/;

/** The engine's own words about a proxy, which the SDK may have wrapped in words of its own. */
const PROXY_WORDS = /the proxy in https?_proxy .*[^)]/i;

const BY_CODE: Record<string, ErrorCode> = {
  unauthenticated: "key-rejected",
  permission_denied: "access-denied",
  resource_exhausted: "quota-spent",
  invalid_argument: "request-rejected",
  failed_precondition: "request-rejected",
  not_found: "request-rejected",
  already_exists: "request-rejected",
  out_of_range: "request-rejected",
  unimplemented: "request-rejected",
  unavailable: "service-failed",
  internal: "service-failed",
  unknown: "service-failed",
  data_loss: "service-failed",
  deadline_exceeded: "service-failed",
  aborted: "connection-lost",
  canceled: "connection-lost",
  connection_stalled: "stalled",
};

const BY_CLASS: Record<string, ErrorCode> = {
  AuthenticationError: "key-rejected",
  RateLimitError: "rate-limited",
  NetworkError: "connection-lost",
  AgentBusyError: "agent-lost",
  AgentNotFoundError: "agent-lost",
};

export function classifyFailure({ message, verdict, name = "", code = "" }: Failure): {
  code: ErrorCode;
  detail: string;
} {
  const aboutProxy = PROXY_WORDS.exec(message)?.[0];
  if (aboutProxy) return { code: "proxy-failed", detail: aboutProxy };
  const byCode = BY_CLASS[name] ?? BY_CODE[CODE_PREFIX.exec(message)?.[1] ?? code];
  const byWording = byCode === "key-rejected" ? undefined : codeByWording(message);
  return {
    // Text with no code is how Cursor words a refusal that it has marked as final.
    code: verdict ?? byWording ?? byCode ?? "request-rejected",
    detail: message.replace(CODE_PREFIX, "").replace(/\s*Use Cursor\.models\.list\(\).*/, ""),
  };
}
