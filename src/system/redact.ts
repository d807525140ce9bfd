import { stripVTControlCharacters } from "node:util";

const REDACTED = "[redacted]";
const SECRET_SHAPES = [
  /\b(?:key|crsr|cursor)_[A-Za-z0-9]{20,}/g,
  /\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_)(?=[\w-]*\d)[\w-]{20,}|\bAKIA[A-Z0-9]{16}\b/g,
  /\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g,
  /(?<=\bBearer )[\w.~+/=-]{8,}/gi,
  /(?<=:\/\/)[^/\s@"]+(?=@)/g,
];
/** Anything shorter is no key, and removing it would shred ordinary words. */
const SHORTEST_SECRET = 6;

/** Removes the keys that it was told of, and whatever looks like a key, a token or a URL's password. */
export class Redactor {
  readonly #secrets = new Set<string>();

  add(secret: string | undefined): void {
    if (secret && secret.length >= SHORTEST_SECRET) this.#secrets.add(secret);
  }

  redact(text: string): string {
    const withoutKnown = [...this.#secrets].reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
    return SECRET_SHAPES.reduce((rest, shape) => rest.replace(shape, REDACTED), withoutKnown);
  }
}

/** Keeps text from steering a terminal. Removing single characters works even on a sequence split across deltas. */
export function withoutControlCodes(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}
