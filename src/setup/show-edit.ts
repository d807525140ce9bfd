import { styleText } from "node:util";
import { structuredPatch } from "diff";
import { applyEdits, type Node } from "jsonc-parser";
import { type Jsonc, nodeOf } from "../system/jsonc.ts";
import { nameNodeOf } from "../system/jsonc-list.ts";
import { tokensOf } from "../system/jsonc-splice.ts";
import { Redactor, withoutControlCodes } from "../system/redact.ts";
import type { ConfigEdit } from "./save-edit.ts";

const COLOURS: Record<string, "green" | "red" | "cyan"> = { "+": "green", "-": "red", "@": "cyan" };

/** Prints a unified diff. */
export function showEdit({ before, after, keys }: ConfigEdit): void {
  const { hunks } = structuredPatch("", "", concealed(before, keys), concealed(after, keys), "", "", { context: 2 });
  const body = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldLines ? oldStart : oldStart - 1},${oldLines} +${newStart},${newLines} @@`,
    ...lines.filter((line) => !line.startsWith("\\")),
  ]);
  write(`--- ${before.bytes ? before.path : "/dev/null"}`, "bold");
  write(`+++ ${after.path}`, "bold");
  for (const line of body) write(line, COLOURS[line.charAt(0)]);
  if (body.some((line) => line.includes("…")))
    write("Other values and comments are shown as … and stay as they are.", "dim");
}

function write(line: string, style?: Parameters<typeof styleText>[0]): void {
  const text = withoutControlCodes(line);
  process.stdout.write(`${style ? styleText(style, text, { stream: process.stdout }) : text}\n`);
}

/** Any value or comment may hold a key, in any shape. So only property names and the list's own names are shown. */
function concealed(file: Jsonc, keys: string[]): string {
  const listed = keys.flatMap((key) => nodeOf(file, key)?.children ?? []).map(nameNodeOf);
  const shown = new Set([...listed, ...namesIn(file.root)].map((node) => node.offset));
  const redactor = new Redactor();
  const edits = tokensOf(file).flatMap(({ text, offset }) => {
    if (!/^["/]/.test(text)) return [];
    const content = shown.has(offset) ? redactor.redact(text).replace(/\?.*/s, '?…"') : blank(text);
    return { offset, length: text.length, content };
  });
  return applyEdits(file.text, edits)
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n");
}

function namesIn(node: Node | undefined): Node[] {
  const children = node?.children ?? [];
  return [...(node?.type === "property" ? children.slice(0, 1) : []), ...children.flatMap(namesIn)];
}

function blank(token: string): string {
  if (token.startsWith('"')) return '"…"';
  return token.startsWith("//") ? "// …" : `/* …${token.replace(/[^\r\n]/g, "")} */`;
}
