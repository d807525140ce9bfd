// Reads the manual, so that what it says is what is run.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "./opencode-home.ts";

export const read = (path) => readFileSync(join(PACKAGE_ROOT, path), "utf8");

/** The pattern's first group, at each match. */
export const captures = (text, pattern): string[] => [...text.matchAll(pattern)].map((match) => match[1]);

export const blocksIn = (path, language) => captures(read(path), new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"));

export function shellExample(path, words) {
  const block = blocksIn(path, "sh").find((text) => text.includes(words));
  if (!block) throw new Error(`${path} has no example with "${words}".`);
  return block;
}
