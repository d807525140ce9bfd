const REDACTED = "[redacted]";

/**
 * Each pattern takes a whole word once, and `isSecret` then judges it. A pattern that could fail late in a word would be
 * tried again from each of the word's later letters, which takes minutes on a command's hostile or unlucky output.
 */
const SECRET_SHAPES: { pattern: RegExp; isSecret: (rest: string) => boolean }[] = [
  { pattern: /\b(?:key|crsr|cursor)_([A-Za-z0-9]+)/g, isSecret: (rest) => rest.length >= 20 },
  {
    pattern: /\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_)([\w-]+)/g,
    isSecret: (rest) => rest.length >= 20 && /\d/.test(rest),
  },
  { pattern: /\bAKIA([A-Z0-9]{16})\b/g, isSecret: () => true },
  { pattern: /\beyJ([\w-]+(?:\.[\w-]+\.[\w-]*)?)/g, isSecret: (rest) => rest.indexOf(".") >= 8 },
  { pattern: /(?<=\bBearer )([\w.~+/=-]+)/gi, isSecret: (rest) => rest.length >= 8 },
  { pattern: /(?<=:\/\/)([^/\s@"]+)(?=@)/g, isSecret: () => true },
];

/** Anything shorter is no key, and removing it would shred ordinary words. */
const SHORTEST_SECRET = 6;
const LONGEST_SECRET = 4096;

/** Removes the keys that it was told of, and whatever looks like a key, a token or a URL's password. */
export class Redactor {
  readonly #secrets = new Set<string>();

  add(secret: string | undefined): void {
    if (secret && secret.length >= SHORTEST_SECRET) this.#secrets.add(secret);
  }

  redact(text: string): string {
    let rest = text;
    for (const secret of this.#secrets) rest = rest.replaceAll(secret, REDACTED);
    for (const { pattern, isSecret } of SECRET_SHAPES) {
      rest = rest.replace(pattern, (word, tail: string) => (isSecret(tail) ? REDACTED : word));
    }
    return rest;
  }

  /** At most `length` characters from the start, at a cost that does not depend on how much follows them. */
  redactStart(text: string, length: number): string {
    const examined = length + 2 * LONGEST_SECRET;
    if (text.length <= examined) return this.redact(text).slice(0, length);
    // The cut may split a key, whose first half then matches nothing. So the stretch before the cut is dropped too.
    return this.redact(text.slice(0, examined)).slice(0, -LONGEST_SECRET).slice(0, length);
  }
}

/** Colours, cursor movements, titles and links. Node's own pattern for these throws on megabytes of hostile text. */
const ESCAPE_SEQUENCE =
  // oxlint-disable-next-line no-control-regex
  /(?:\u001b\[|\u009b)[0-?]*[ -/]*[@-~]|\u001b\][^\u0007\u001b\n]*(?:\u0007|\u001b\\)|\u001b[()][0-B]/g;

/** Keeps text from steering a terminal. Removing single characters works even on a sequence split across deltas. */
export function withoutControlCodes(text: string): string {
  return text.replace(ESCAPE_SEQUENCE, "").replace(/[^\P{Cc}\n\t]/gu, "");
}
