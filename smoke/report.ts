// The results as one page, and as lines for the terminal.
import { stripVTControlCharacters } from "node:util";
import type { SceneResult, Shot } from "./judge.ts";
import type { TargetResult } from "./suite.ts";

const STYLE = `
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 90rem; padding: 0 1rem; color: #1c1c1c }
table { border-collapse: collapse }
th, td { text-align: left; vertical-align: top; padding: .4rem 2rem .4rem 0; border-bottom: 1px solid #ddd }
td { white-space: pre-wrap }
.passed { color: #176b2c } .failed { color: #b3261e } .not-run { color: #666 }
.shots { display: grid; grid-template-columns: repeat(auto-fill, minmax(24rem, 1fr)); gap: 1rem }
figure { margin: 0 } img { display: block; width: 100%; border-radius: 4px }
pre { overflow: auto; font-size: 11px }`;

const escape = (text: string): string => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

function describeRun({ machine, seconds }: TargetResult): string {
  const parts = machine ? [`${machine.platform} ${machine.arch}`, `Node ${machine.node}`] : [];
  return [...parts, ...(seconds === undefined ? [] : [`${seconds} s`])].join(", ");
}

function row(result: TargetResult): string {
  const { name, status, reason = "" } = result;
  return `<tr><th>${escape(name)}<td class="${status.replace(" ", "-")}"><b>${status}</b><td>${escape(describeRun(result))}<td>${escape(reason)}</tr>`;
}

function figure(target: string, { caption, file, text, problems }: Shot): string {
  const path = escape(`${target}/${file}`);
  return `<figure><a href="${path}"><img src="${path}" alt="${escape(caption)}"></a>
<figcaption class="${problems.length > 0 ? "failed" : ""}">${escape([`${caption}.`, ...problems].join(" "))}</figcaption>
<details><summary>Text</summary><pre>\n${escape(text)}</pre></details></figure>`;
}

function section(target: string, { name, shots, problems }: SceneResult): string {
  const status = problems.length > 0 ? "failed" : "passed";
  return `<h2>${escape(`${target}: ${name}`)} <small class="${status}">${status}</small></h2>
<p><a href="${escape(`${target}/${name}.ansi`)}">Recording</a></p>
<div class="shots">${shots.map((shot) => figure(target, shot)).join("\n")}</div>`;
}

export function reportPage(results: TargetResult[], { live, at }: { live: boolean; at: Date }): string {
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>anycursor smoke test</title><style>${STYLE}</style>
<h1>anycursor smoke test</h1>
<p>${at.toISOString()}, against ${live ? "Cursor's live service" : "a stand-in, not Cursor's service"}.</p>
<table><tr><th>Target<th>Result<th>Machine<th>Reason</tr>
${results.map(row).join("\n")}
</table>
${results.flatMap(({ name, scenes }) => scenes.map((scene) => section(name, scene))).join("\n")}
</html>
`;
}

export function summary(results: TargetResult[]): string {
  const width = Math.max(...results.map(({ name }) => name.length));
  const lines = results.map((result) => {
    const details = [describeRun(result), result.reason].filter(Boolean).join("\n");
    const start = `${result.name.padEnd(width)}  ${result.status.padEnd(7)}  `;
    return start + stripVTControlCharacters(details).replaceAll("\n", `\n${" ".repeat(start.length)}`);
  });
  return lines.join("\n");
}
