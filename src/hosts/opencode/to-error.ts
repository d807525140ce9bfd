import { APICallError } from "@ai-sdk/provider";
import type { BridgeError, ErrorCode } from "../../contract/errors.ts";
import { reword } from "../reword.ts";

/** 413 makes OpenCode compact and try again. It retries anything from 500 up, so no other status is that high. */
const STATUS: Partial<Record<ErrorCode, number>> = {
  "not-signed-in": 401,
  "key-rejected": 401,
  "access-denied": 403,
  "unknown-model": 404,
  "context-overflow": 413,
  "quota-spent": 429,
  "rate-limited": 429,
};

/** These pass quickly or not at all, so OpenCode's minute of growing pauses would only delay the error. */
const QUICK_RETRY = new Set<ErrorCode>(["connection-lost", "engine-stopped", "cli-stopped", "agent-lost", "stalled"]);
const QUICK_RETRY_MS = "2000";

// Wording that makes OpenCode compact, or retry, whatever the error's flags say. Cursor's own words may hold it.
const READ_AS_OVERFLOW =
  /exceed|too[ _](long|large|many)|(context|prompt)[ _]length|context size|reduce the|max tokens/i;
const READ_AS_PASSING = new RegExp(
  [
    "429|50[0234]|524|rate.(limit|increased)|too many|overloaded|unavailable|exhausted|terminated|at capacity",
    "(internal|server|returned|network|connection).error|connection (refused|lost|was)|fetch|upstream|hang up",
    "reset before|getaddrinfo|e(notfound|ai_again|conn|timedout)|timed? ?out|try (again|your)",
  ].join("|"),
  "i",
);

/** After text has been shown there is no retry: OpenCode would keep that text and add the new reply to it. */
export function toOpenCodeError(error: BridgeError, showedText: boolean): APICallError {
  const isRetryable = error.retryable && !showedText;
  const isUnderstood = (text: string): boolean =>
    (error.code === "context-overflow" || !READ_AS_OVERFLOW.test(text)) && (isRetryable || !READ_AS_PASSING.test(text));
  return new APICallError({
    message: reword(error.message, isUnderstood),
    url: "",
    requestBodyValues: undefined,
    statusCode: STATUS[error.code],
    responseHeaders: QUICK_RETRY.has(error.code) ? { "retry-after-ms": QUICK_RETRY_MS } : undefined,
    isRetryable,
    cause: error,
  });
}
