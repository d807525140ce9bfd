import { withoutControlCodes } from "../system/redact.ts";

const WORD_JOINER = "\u2060";

/**
 * Hosts choose whether to retry or compact by an error's wording, and Cursor's own words may mislead them. Those words get
 * invisible joiners, and read the same to a person. The rest stay plain, so that a command or a model id can be copied.
 */
export function reword(message: string, isUnderstood: (message: string) => boolean): string {
  const plain = withoutControlCodes(message).split(" ");
  if (isUnderstood(plain.join(" "))) return plain.join(" ");
  const words = plain.map((word) => word.replace(/\w(?=\w)/g, `$&${WORD_JOINER}`));
  for (const [index, word] of plain.entries()) {
    if (isUnderstood(words.with(index, word).join(" "))) words[index] = word;
  }
  return words.join(" ");
}
