import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { BridgeError } from "../../core/errors.ts";
import { withoutControlCodes } from "../../system/redact.ts";

// pi goes by an error's wording alone. These are phrases that it knows.
const READ_AS_OVERFLOW = "(context_length_exceeded)";
const READ_AS_PASSING = "You can retry your request.";
const WORD_JOINER = "\u2060";

/**
 * Words an error so that pi retries it if it is passing, compacts if it is an overflow, and otherwise does neither.
 * Cursor's own words may say something else to pi. Those get invisible word joiners, and read the same to a person.
 */
export function toErrorMessage(error: BridgeError, message: AssistantMessage): string {
  const isOverflow = error.code === "context-overflow";
  const cue = isOverflow ? [READ_AS_OVERFLOW] : error.retryable ? [READ_AS_PASSING] : [];
  const sentence = (words: string[]): string => [...words, ...cue].join(" ");
  const isUnderstood = (words: string[]): boolean => {
    const failed: AssistantMessage = { ...message, stopReason: "error", errorMessage: sentence(words) };
    return isContextOverflow(failed) === isOverflow && isRetryableAssistantError(failed) === error.retryable;
  };

  const plain = withoutControlCodes(error.message).split(" ");
  if (isUnderstood(plain)) return sentence(plain);
  // Only the words that mislead stay changed, so that a command or a model id can still be copied.
  const words = plain.map((word) => word.replace(/\w(?=\w)/g, `$&${WORD_JOINER}`));
  for (const [index, word] of plain.entries()) {
    if (isUnderstood(words.with(index, word))) words[index] = word;
  }
  return sentence(words);
}
