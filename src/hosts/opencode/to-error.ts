// Our errors as each OpenCode must be told them, so that it retries, compacts or gives up rightly.
import { APICallError } from "@ai-sdk/provider";
import { type BridgeError, ERRORS } from "../../contract/errors.ts";
import { reword } from "../reword.ts";

/** The pause before the retry of an error that clears quickly. OpenCode 1's own pauses grow to a minute in all. */
const QUICK_RETRY_MS = "2000";

// Wording that makes OpenCode compact, or retry, whatever the error's flags say. Cursor's own words may hold it.
const READ_AS_OVERFLOW =
  /exceed|too[ _](long|large|many)|(context|prompt|input)[ _]length|context size|reduce the|max tokens/i;
const READ_AS_TRANSIENT = new RegExp(
  [
    "429|50[0234]|524|rate.(limit|increased)|too many|overloaded|unavailable|exhausted|terminated|at capacity",
    "(internal|server|returned|network|connection).error|connection (refused|lost|was)|fetch|upstream|hang up",
    "reset before|getaddrinfo|e(notfound|ai_again|conn|timedout)|timed? ?out|try (again|your)",
  ].join("|"),
  "i",
);

/** After text has been shown there is no retry: OpenCode 1 would keep that text and add the new reply to it. */
export function toOpenCode1Error(error: BridgeError, showedText: boolean): APICallError {
  const { status, clearsQuickly } = ERRORS[error.code];
  const isRetryable = error.retryable && !showedText;
  const isOverflow = error.code === "context-overflow";
  const isUnderstood = (text: string): boolean =>
    (isOverflow || !READ_AS_OVERFLOW.test(text)) && (isRetryable || !READ_AS_TRANSIENT.test(text));
  return new APICallError({
    message: reword(error.message, isUnderstood),
    url: "",
    requestBodyValues: undefined,
    // 413 makes it compact and try again. It retries any status from 500 up, so those are left out.
    statusCode: isOverflow ? 413 : status < 500 ? status : undefined,
    responseHeaders: clearsQuickly ? { "retry-after-ms": QUICK_RETRY_MS } : undefined,
    isRetryable,
    cause: error,
  });
}

/** OpenCode 2 obeys a header about retries. After text has been shown, it asks the model to go on from there. */
export function toOpenCode2Error(error: BridgeError): APICallError {
  const isOverflow = error.code === "context-overflow";
  return new APICallError({
    message: reword(error.message, (text) => isOverflow || !READ_AS_OVERFLOW.test(text)),
    url: "",
    requestBodyValues: undefined,
    statusCode: ERRORS[error.code].status,
    responseHeaders: { "x-should-retry": String(error.retryable) },
    data: isOverflow ? { code: "context_length_exceeded" } : undefined,
    isRetryable: error.retryable,
    cause: error,
  });
}
