// Plays a model whose every reply is the same JSON string: 580 characters of words, and then a full stop.
import type { Run } from "../test/stand-in/index.ts";

/** A backtracking engine tries every way to split that reply into words before it gives up. */
export const WORDS_PATTERN = "^([A-Za-z0-9]+\\s?)*$";

/** @public The stand-in's process loads it by its path. */
export default function model(run: Run): void {
  run.text(JSON.stringify(`${"word ".repeat(116)}.`));
}
