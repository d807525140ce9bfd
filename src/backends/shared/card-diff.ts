const HUNK_START = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

interface Hunk {
  oldStart: string;
  newStart: string;
  lines: string[];
}

export function additionOf(content: string): string {
  return content && `@@ -0,0 +1 @@\n${content.replace(/\n$/, "").replace(/^/gm, "+")}`;
}

/** A unified diff of about `limit` characters at most, its hunks counted anew: hosts refuse one whose counts are off. */
export function soundDiff(diff: string, path: string, limit: number): string | undefined {
  const hunks: Hunk[] = [];
  for (const line of diff.slice(0, limit).toWellFormed().replace(/\n$/, "").split("\n")) {
    const [, oldStart, newStart] = HUNK_START.exec(line) ?? [];
    if (oldStart && newStart) hunks.push({ oldStart, newStart, lines: [] });
    else if (/^([-+ ]|$)/.test(line)) hunks.at(-1)?.lines.push(line || " ");
  }
  if (diff.length > limit) hunks.at(-1)?.lines.push(` [${diff.length - limit} characters of the diff left out]`);
  const body = hunks.flatMap(({ oldStart, newStart, lines }) => {
    const countWithout = (sign: string): number => lines.filter((line) => !line.startsWith(sign)).length;
    return [`@@ -${oldStart},${countWithout("+")} +${newStart},${countWithout("-")} @@`, ...lines];
  });
  const name = path.replace(/\s/g, " ");
  return body.length > 0 ? `--- ${name}\n+++ ${name}\n${body.join("\n")}\n` : undefined;
}
