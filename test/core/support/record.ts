/** Reads a prompt as a model is told to: the label, the record's entries as `[heading, text]`, and what is new. */
export function readPrompt({ text }) {
  const mark = /"--(\w+)"/.exec(text)?.[1];
  if (!mark) return { entries: [], fresh: text };
  const [label, rest] = text.split(`\n<record-${mark}>`);
  const [body, fresh] = rest.split(`\n</record-${mark}>\n\n`);
  const entries = body.split(`\n--${mark} `).map((entry) => /^(.*)\n?([^]*)$/.exec(entry).slice(1));
  return { label, entries: entries.slice(1), fresh };
}
