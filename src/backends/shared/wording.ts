// Cursor's failures reach both backends as text.
import type { ErrorCode } from "../../contract/errors.ts";
import { type Redactor, withoutControlCodes } from "../../system/redact.ts";

const MAX_DETAIL_LENGTH = 600;

/** First match wins. Quota goes before overflow, since both speak of limits and only one is cured by compacting. */
const BY_WORDING: [RegExp, ErrorCode][] = [
  [/sandbox.*(not |un)(supported|available)|cursorsandbox|SANDBOX_BINARY/i, "sandbox-unavailable"],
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

export function codeByWording(message: string): ErrorCode | undefined {
  return BY_WORDING.find(([pattern]) => pattern.test(message))?.[1];
}

/** Cursor's words, fit to be shown in an error. */
export function toDetail(text: string, redactor: Redactor): string {
  return redactor.redact(withoutControlCodes(text)).replace(/\s+/g, " ").trim().slice(0, MAX_DETAIL_LENGTH);
}
