/** Long enough not to turn up by chance. */
const PIECE = 10;

/** Hides pieces of the key too, since a terminal UI wraps lines. The length is kept, so marks stay where they were. */
export function hideKey(text: string, key: string): string {
  const size = Math.min(PIECE, key.length);
  const hidden = text.split("");
  for (let from = 0; size > 0 && from + size <= key.length; from++) {
    const piece = key.slice(from, from + size);
    for (let at = text.indexOf(piece); at >= 0; at = text.indexOf(piece, at + 1)) hidden.fill("*", at, at + size);
  }
  return hidden.join("");
}
