// Turns a report of one of Cursor's own tools into a card. Cursor's payloads drift, so every field may be missing.
import type { Card } from "../../contract/step.ts";
import { isObject } from "../../system/files.ts";
import { type Redactor, withoutControlCodes } from "../../system/redact.ts";
import type { CursorToolCall } from "./cursor-tool-call.ts";

type CardOutput = { type: "card"; card: Card } | { type: "text"; delta: string };
type Source = NonNullable<Card["sources"]>[number];
type Fields = Record<string, unknown>;
/** What a card shows of a call. */
type View = Pick<Card, "kind" | "subject"> & Partial<Omit<Card, "id" | "tool">>;

const MAX_SUBJECT = 2000;
const MAX_OUTPUT = 16_000;
const MAX_TODOS = 100;
const MAX_SOURCES = 50;
/** Longer than any key or token. */
const CUT_MARGIN = 4096;
const HUNK_START = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const LISTED_LINK = /^(?:\d+\.|-) (?:\[(.*)\]\((https?:\S+)\)|(https?:\S+))$/;
const SECRET_FIELD = /secret|passw|token$|api.?key|private.?key|authoriz|credential|cookie/i;

const fields = (value: unknown): Fields => (isObject(value) ? value : {});
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const text = (...values: unknown[]): string => values.find((value): value is string => typeof value === "string") ?? "";
const lines = (...parts: string[]): string => parts.filter(Boolean).join("\n");
const listing = (items: string[]): Pick<Card, "output" | "count"> => ({
  output: items.join("\n"),
  count: items.length,
});

/** By the tool's name, in lower case and without separators. */
const VIEWS: Record<string, (args: Fields, result: Fields) => View> = {
  read: (args, result) => ({ kind: "read", subject: text(args.path), output: text(result.content) }),
  shell: (args, { stdout, stderr, exitCode }) => ({
    kind: "shell",
    subject: text(args.command),
    exitCode: typeof exitCode === "number" ? exitCode : undefined,
    output: lines(text(stdout).trimEnd(), text(stderr).trimEnd(), exitCode ? `Exit code ${Number(exitCode)}` : ""),
  }),
  edit: (args, result) => ({ kind: "edit", subject: text(args.path), diff: text(result.diffString) }),
  write(args) {
    const content = text(args.fileText, args.streamContent);
    return { kind: "write", subject: text(args.path), output: content, diff: additionOf(content) };
  },
  delete: (args) => ({ kind: "delete", subject: text(args.path) }),
  ls: (args, result) => ({ kind: "ls", subject: text(args.path), ...listing(entriesOf(result.directoryTreeRoot)) }),
  glob: (args, { files }) => ({
    kind: "glob",
    subject: text(args.globPattern),
    ...listing(list(files).map((file) => text(file))),
  }),
  grep: (args, result) => ({
    kind: "grep",
    subject: text(args.pattern),
    ...listing(Object.values(fields(result.workspaceResults)).flatMap(matchesOf)),
  }),
  semsearch: (args, result) => ({ kind: "code-search", subject: text(args.query), output: text(result.results) }),
  updatetodos: (args, result) => ({ kind: "todos", subject: "", todos: list(result.todos ?? args.todos).map(toTodo) }),
  createplan: (args) => ({ kind: "plan", subject: text(args.name, /[^#\s].*/.exec(text(args.plan))?.[0]) }),
  task: (args, result) => ({ kind: "subagent", subject: text(args.description), output: reportOf(result) }),
  websearch(args, result) {
    const references = list(result.references).map(fields);
    const sources = [...references.flatMap(sourcesOf), ...listedLinks(contentOf(result))];
    const found = lines(...sources.map(({ title, url }) => `${title} ${url}`.trim()));
    return {
      kind: "web-search",
      subject: text(args.searchTerm, args.search_term, args.query),
      output: contentOf(result) || found || lines(...references.map(({ chunk }) => text(chunk))),
      sources: sources.length > 0 ? sources : undefined,
    };
  },
  webfetch: fetched,
  fetch: fetched,
  mcp(args, result) {
    const name = text(args.toolName, args.name);
    // Cursor's web tools are also reported as MCP calls.
    const view = /^web.?(search|fetch)$/i.test(name) ? viewOf(name, fields(args.args), result) : undefined;
    const subject = `${text(args.providerIdentifier)} ${name} ${asRedactedJson(args.args)}`.trim();
    return {
      kind: "mcp",
      subject,
      output: contentOf(result),
      ...view,
      ...(result.isError === true && { state: "failed" }),
    };
  },
};

/** A finished plan is the model's answer, so it follows its card as text, without being shortened. */
export function toCardEvents(call: CursorToolCall, redactor: Redactor): CardOutput[] {
  const card = toCard(call, redactor);
  const plan = card.kind === "plan" && card.state === "done" ? text(fields(call.args).plan) : "";
  const shown: CardOutput = { type: "card", card };
  return plan ? [shown, { type: "text", delta: `${plan}\n\n` }] : [shown];
}

export function toCard({ id, tool, args, state, result }: CursorToolCall, redactor: Redactor): Card {
  const clean = (value: string, limit: number): string => cleanAndShorten(value, limit, redactor);
  const known = viewOf(tool, fields(args), fields(result));
  // If Cursor has renamed the field that we take the subject from, the raw payload says more than an empty card.
  const isUnderstood = known && (known.subject || known.todos?.length);
  const view: View = isUnderstood
    ? known
    : { kind: "other", subject: asRedactedJson(args), output: asRedactedJson(result) };
  const output = state === "failed" ? problemOf(fields(result)) || view.output || asRedactedJson(result) : view.output;
  const subject = clean(view.subject, MAX_SUBJECT);
  return {
    id,
    state,
    ...view,
    tool: clean(tool, 60).replace(/\s+/g, " "),
    subject,
    output: clean(output ?? "", MAX_OUTPUT),
    diff: view.diff ? trimDiff(view.diff, subject, redactor) : undefined,
    sources: view.sources
      ?.slice(0, MAX_SOURCES)
      .map(({ title, url }) => ({ title: clean(title, MAX_SUBJECT), url: clean(url, MAX_SUBJECT) })),
    todos: view.todos?.slice(0, MAX_TODOS).map((todo) => ({ ...todo, content: clean(todo.content, MAX_SUBJECT) })),
  };
}

function viewOf(tool: string, args: Fields, result: Fields): View | undefined {
  const name = tool.toLowerCase().replace(/[^a-z]/g, "");
  return Object.hasOwn(VIEWS, name) ? VIEWS[name]?.(args, result) : undefined;
}

/**
 * Keeps both ends of a long text, since a command's result comes last. The middle of a very long one is dropped before
 * the rest is cleaned. That first cut can split a key, whose halves nothing would recognise, so a margin goes with it.
 */
function cleanAndShorten(value: string, limit: number, redactor: Redactor): string {
  const clean = (part: string): string => redactor.redact(withoutControlCodes(part));
  const join = (start: string, end: string, length: number): string =>
    `${start.slice(0, limit / 2)}\n[${length - limit} characters left out]\n${end.slice(-limit / 2)}`.toWellFormed();
  const reach = limit + 2 * CUT_MARGIN;
  if (value.length > 2 * reach) {
    const start = clean(value.slice(0, reach)).slice(0, -CUT_MARGIN);
    return join(start, clean(value.slice(-reach)).slice(CUT_MARGIN), value.length);
  }
  const whole = clean(value);
  return whole.length <= limit ? whole : join(whole, whole, whole.length);
}

/** Shortens a unified diff and counts its hunks again, because hosts refuse a diff whose counts are wrong. */
function trimDiff(diff: string, path: string, redactor: Redactor): string | undefined {
  const hunks: { oldStart: string; newStart: string; body: string[] }[] = [];
  const kept = redactor.redactStart(withoutControlCodes(diff), MAX_OUTPUT);
  for (const line of kept.toWellFormed().replace(/\n$/, "").split("\n")) {
    const [, oldStart, newStart] = HUNK_START.exec(line) ?? [];
    if (oldStart && newStart) hunks.push({ oldStart, newStart, body: [] });
    else if (/^([-+ ]|$)/.test(line)) hunks.at(-1)?.body.push(line || " ");
  }
  if (diff.length > MAX_OUTPUT)
    hunks.at(-1)?.body.push(` [${diff.length - kept.length} characters of the diff left out]`);
  const rows = hunks.flatMap(({ oldStart, newStart, body }) => {
    const countWithout = (sign: string): number => body.filter((line) => !line.startsWith(sign)).length;
    return [`@@ -${oldStart},${countWithout("+")} +${newStart},${countWithout("-")} @@`, ...body];
  });
  const name = path.replace(/\s/g, " ");
  return rows.length > 0 ? `--- ${name}\n+++ ${name}\n${rows.join("\n")}\n` : undefined;
}

function additionOf(content: string): string {
  return content && `@@ -0,0 +1 @@\n${content.replace(/\n$/, "").replace(/^/gm, "+")}`;
}

function asRedactedJson(payload: unknown): string {
  const json = JSON.stringify(payload ?? {}, (name, value: unknown) => {
    if (SECRET_FIELD.test(name)) return "[redacted]";
    return typeof value === "string" ? withoutControlCodes(value) : value;
  });
  return json === "{}" ? "" : json;
}

function problemOf({ message, error, errorMessage, reason }: Fields): string {
  const problem = text(message, error, errorMessage, reason);
  // For some tools the SDK drops Cursor's words, and leaves only this one.
  return problem === "error" ? "It failed, and Cursor gave no reason." : problem;
}

function fetched(args: Fields, result: Fields): View {
  return {
    kind: "web-fetch",
    subject: text(args.url),
    output: text(result.markdown, result.content, contentOf(result)),
  };
}

function contentOf({ content }: Fields): string {
  return lines(...list(content).map((part) => text(fields(fields(part).text).text)));
}

/** Cursor mostly gives one reference with no address, whose text begins with a list of the pages that it found. */
function sourcesOf({ title, url, chunk }: Fields): Source[] {
  return text(url) ? [{ title: text(title), url: text(url) }] : listedLinks(text(chunk));
}

function listedLinks(summary: string): Source[] {
  const [firstParagraph = ""] = summary.slice(0, MAX_OUTPUT).split("\n\n", 1);
  return firstParagraph.split("\n").flatMap((line) => {
    const [, title = "", linked, bare] = (line.length <= MAX_SUBJECT && LISTED_LINK.exec(line.trim())) || [];
    const url = linked ?? bare;
    return url ? [{ title, url }] : [];
  });
}

function entriesOf(root: unknown): string[] {
  const { childrenDirs, childrenFiles } = fields(root);
  return [
    ...list(childrenDirs).map((folder) => `${text(fields(folder).absPath).replace(/.*[\\/]/, "")}/`),
    ...list(childrenFiles).map((file) => text(fields(file).name)),
  ];
}

/** The SDK lists matches flat under `output`. The CLI groups them by file, under the name of the mode. */
function matchesOf(found: unknown): string[] {
  const { output, content, files, count } = fields(found);
  const body = fields(output ?? content ?? files ?? count);
  const hits = [...list(body.matches), ...list(body.counts)].map(fields).flatMap((hit) => {
    const inFile = list(hit.matches).map((match): Fields => ({ file: hit.file, ...fields(match) }));
    return inFile.length > 0 ? inFile.filter((match) => !match.isContextLine) : [hit];
  });
  const describe = (hit: Fields): string =>
    [text(hit.file), Number(hit.lineNumber ?? hit.count), text(hit.line, hit.content)].filter(Boolean).join(":");
  return [...hits.map(describe), ...list(body.files).map((file) => text(file))];
}

function toTodo(todo: unknown): NonNullable<Card["todos"]>[number] {
  const { content, status } = fields(todo);
  const said = text(status).toLowerCase().replaceAll("_", "");
  const states = ["in_progress", "completed", "cancelled"] as const;
  return { content: text(content), status: states.find((state) => said.endsWith(state.replace("_", ""))) ?? "pending" };
}

function reportOf({ conversationSteps, resultSuffix }: Fields): string {
  const said = list(conversationSteps).map((step) => text(fields(fields(step).assistantMessage).text));
  return said.findLast(Boolean) ?? text(resultSuffix);
}
