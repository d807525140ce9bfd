// Adds and removes one member of an array or object, and touches nothing else. jsonc-parser's own `modify` moves
// and drops the neighbours' comments, and can corrupt a one-line array.
import { applyEdits, createScanner, type Edit, type Node } from "jsonc-parser";
import { type Jsonc, parsable } from "./jsonc.ts";

interface Token {
  text: string;
  offset: number;
  end: number;
}

const endOf = (node: Node): number => node.offset + node.length;
const cut = (offset: number, end: number): Edit => ({ offset, length: end - offset, content: "" });
const isComma = (token: Token): boolean => token.text === ",";
const isLineBreak = (token: Token): boolean => /^[\r\n]/.test(token.text);
const isLineComment = (token?: Token): boolean => token?.text.startsWith("//") ?? false;

export function lineEndOf(text: string): string {
  return /\r\n|\n|\r/.exec(text)?.[0] ?? "\n";
}

/** Every token between two offsets, comments and line breaks included, but not spaces. */
export function tokensOf(file: Jsonc, from = 0, to = file.text.length): Token[] {
  const text = parsable(file);
  const scanner = createScanner(text);
  const tokens: Token[] = [];
  scanner.setPosition(from);
  while (scanner.getPosition() < to) {
    scanner.scan();
    const [offset, end] = [scanner.getTokenOffset(), scanner.getPosition()];
    if (!/^[ \t]/.test(text.charAt(offset))) tokens.push({ text: text.slice(offset, end), offset, end });
  }
  return tokens;
}

/** The new member is laid out like the last one, whose comment stays with it. */
export function appendMember(file: Jsonc, container: Node, member: string): string {
  const { text } = file;
  const last = container.children?.at(-1);
  const start = last ? endOf(last) : container.offset + 1;
  const tail = tokensOf(file, start, endOf(container) - 1);
  const comma = tail.find(isComma);
  const lineBreak = tail.find((token) => isLineBreak(token) && token.offset >= (comma?.end ?? start));
  const neighbour = tail.findLast((token) => !lineBreak || token.end <= lineBreak.offset);
  const outer = indentAt(text, container.offset);
  const eol = lineEndOf(text);

  const ownLine = last ? startsLine(text, last.offset) : lineBreak !== undefined || container.type === "object";
  const indent = last && ownLine ? indentAt(text, last.offset) : outer + indentUnit(file);
  const lead = ownLine || isLineComment(neighbour) ? eol + indent : last ? " " : "";
  const closing = !last && ownLine && !lineBreak ? eol + outer : "";
  const offset = ownLine && lineBreak ? lineBreak.offset : (neighbour?.end ?? start);
  const separator = last && !comma ? "," : "";
  const added = `${lead}${member}${comma ? "," : ""}${closing}`;
  return text.slice(0, start) + separator + text.slice(start, offset) + added + text.slice(offset);
}

/** Takes the member, one comma, and its line if it had one to itself. Comments around it stay. */
export function removeMember(file: Jsonc, member: Node): string {
  const container = member.parent ?? member;
  const siblings = container.children ?? [];
  const index = siblings.indexOf(member);
  const [previous, next] = [siblings[index - 1], siblings[index + 1]];
  const before = tokensOf(file, previous ? endOf(previous) : container.offset + 1, member.offset);
  const after = tokensOf(file, endOf(member), next?.offset ?? endOf(container) - 1);
  const comma = after.find(isComma) ?? before.find(isComma);
  const adjoins = comma !== undefined && comma === after[0];
  const following = after[adjoins ? 1 : 0];
  const preceding = before.at(-1);

  let [from, to] = [member.offset, adjoins ? comma.end : endOf(member)];
  const endsLine = following ? isLineBreak(following) : !next && !isLineComment(before.at(-2));
  if (preceding && isLineBreak(preceding) && endsLine) from = preceding.offset;
  else if (preceding && !isLineBreak(preceding)) from = preceding.end;
  else to = following?.offset ?? next?.offset ?? to;
  return applyEdits(file.text, [cut(from, to), ...(comma && !adjoins ? [cut(comma.offset, comma.end)] : [])]);
}

export function replaceNode({ text }: Jsonc, node: Node, content: string): string {
  return applyEdits(text, [{ offset: node.offset, length: node.length, content }]);
}

function lineBefore(text: string, offset: number): string {
  const head = text.slice(0, offset);
  return head.slice(Math.max(head.lastIndexOf("\n"), head.lastIndexOf("\r")) + 1);
}

function startsLine(text: string, offset: number): boolean {
  return lineBefore(text, offset).trim() === "";
}

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(lineBefore(text, offset))?.[0] ?? "";
}

function indentUnit({ text, root }: Jsonc): string {
  const first = root?.children?.find((property) => startsLine(text, property.offset));
  return first ? indentAt(text, first.offset) : "  ";
}
