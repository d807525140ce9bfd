// Searches the manual in the browser. People look for names such as `quota-spent`, which a full-text index would
// split into common words. The manual is small, so this matches the text as it is typed.

/** A heading, a paragraph, a code block or a table's row. */
export interface Passage {
  url: string;
  page: string;
  /** The heading that it stands under. It is empty at the top of a page. */
  section: string;
  text: string;
  /** What it is the home of: a heading's own text, or the names that a row defines. */
  names: string[];
  /** The reference pages define what other pages only mention. */
  isReference: boolean;
}

const MAX_RESULTS = 20;
const EXCERPT_LENGTH = 160;
const EXCERPT_LEAD = 40;

const wordsOf = (query: string): string[] => query.toLowerCase().replaceAll("`", "").split(/\s+/).filter(Boolean);

/** The passages that have every word, best first, and only the best for each address. */
export function search(passages: Passage[], query: string): Passage[] {
  const words = wordsOf(query);
  const ranked = passages
    .map((passage) => ({ passage, score: scoreOf(passage, words) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ passage }) => passage);
  return ranked.filter(({ url }, at) => ranked.findIndex((other) => other.url === url) === at).slice(0, MAX_RESULTS);
}

function scoreOf({ page, section, text, names, isReference }: Passage, words: string[]): number {
  const own = text.toLowerCase();
  const context = `${page} ${section}`.toLowerCase();
  const inText = words.filter((word) => own.includes(word));
  if (inText.length === 0 || !words.every((word) => inText.includes(word) || context.includes(word))) return 0;
  const phrase = words.join(" ");
  const lowerNames = names.map((name) => name.toLowerCase());
  if (lowerNames.includes(phrase)) return isReference ? 6 : 5;
  if (lowerNames.some((name) => name.includes(phrase))) return isReference ? 4 : 3;
  return own.includes(phrase) ? 2 : 1;
}

/** The part of a text around the first word of the query that it has, split into before, match and after. */
export function excerptOf(text: string, query: string): [string, string, string] {
  const lower = text.toLowerCase();
  const match = wordsOf(query).find((word) => lower.includes(word)) ?? "";
  const start = lower.indexOf(match);
  const from =
    text.length > EXCERPT_LENGTH && start > EXCERPT_LEAD ? text.lastIndexOf(" ", start - EXCERPT_LEAD) + 1 : 0;
  const end = start + match.length;
  return [
    `${from > 0 ? "… " : ""}${text.slice(from, start)}`,
    text.slice(start, end),
    text.slice(end, end + EXCERPT_LENGTH),
  ];
}
