import type { ErrorCode } from "../../core/errors.ts";
import type { Failure } from "./protocol.ts";

/** A failed run gives only text: "[connect code] words", or for errors with details "title detail" and no code. */
const CODE_PREFIX = /^\[(\w+)\]\s*/;

/** The engine's own words about a proxy, which the SDK may have wrapped in words of its own. */
const PROXY_WORDS = /the proxy in https?_proxy .*[^)]/i;

/** First match wins. Quota goes before overflow, since both speak of limits and only one is cured by compacting. */
const BY_WORDING: [RegExp, ErrorCode][] = [
  [
    /\b(usage|spend(ing)?|monthly|hard) (limit|cap)|quota|out of (usage|credits)|billing|unpaid|usage.based/i,
    "quota-spent",
  ],
  [/rate.?limit|too many requests|high (demand|load)|per (second|minute)/i, "rate-limited"],
  [/(conversation|prompt|input) (is )?too (long|large)|context.(window|length)|input token limit/i, "context-overflow"],
  [
    /cannot use this model|model (name )?(is )?(not (found|valid)|no longer supported)|(unknown|invalid) model/i,
    "unknown-model",
  ],
  [/connection stalled/i, "stalled"],
  [/already has active run/i, "agent-lost"],
  [
    /(invalid|expired) (user )?(api key|token)|token (has )?expired|not (logged|signed) in|authentication error/i,
    "key-rejected",
  ],
  [/\bregion|not (available|allowed|enabled) (on|for|in) your/i, "access-denied"],
  [
    /\b(E(CONN\w+|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|NET\w+)|NGHTTP2_\w+)\b|socket|stream (closed|ended)|iterable is closed|fetch failed|failed to connect|premature|missing EndStream|certificate|proxy/i,
    "connection-lost",
  ],
];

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
  const byWording = byCode === "key-rejected" ? undefined : BY_WORDING.find(([pattern]) => pattern.test(message))?.[1];
  return {
    // Text with no code is how Cursor words a refusal that it has marked as final.
    code: verdict ?? byWording ?? byCode ?? "request-rejected",
    detail: message.replace(CODE_PREFIX, "").replace(/\s*Use Cursor\.models\.list\(\).*/, ""),
  };
}
