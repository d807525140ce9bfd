// Turns a report of one of Cursor's own tools into a card. Cursor's payloads drift, so every field may be missing.
import { z } from "zod";
import type { Card } from "../../contract/step.ts";
import { type Redactor, withoutControlCodes } from "../../system/redact.ts";
import { additionOf, soundDiff } from "./card-diff.ts";
import type { NativeCall } from "./native-call.ts";

type CardNews = { type: "card"; card: Card } | { type: "text"; delta: string };
type Fields = Record<string, unknown>;
type Look = Pick<Card, "kind" | "subject"> & Partial<Omit<Card, "id" | "tool">>;

const MAX_SUBJECT = 2000;
const MAX_OUTPUT = 16_000;
const MAX_TODOS = 100;
const SECRET_FIELD = /secret|passw|token$|api.?key|private.?key|authoriz|credential|cookie/i;

const fields = (value: unknown): Fields => z.record(z.string(), z.unknown()).safeParse(value).data ?? {};
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const text = (...values: unknown[]): string => values.find((value): value is string => typeof value === "string") ?? "";
const lines = (...parts: string[]): string => parts.filter(Boolean).join("\n");
const listing = (items: string[]): Pick<Card, "output" | "count"> => ({
  output: items.join("\n"),
  count: items.length,
});

/** By the tool's name, in lower case and without separators. */
const LOOKS: Record<string, (args: Fields, result: Fields) => Look> = {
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
  websearch: (args, result) => ({
    kind: "web-search",
    subject: text(args.searchTerm, args.search_term, args.query),
    output: contentOf(result) || lines(...list(result.references).map(describeReference)),
  }),
  webfetch: fetched,
  fetch: fetched,
  mcp(args, result) {
    const name = text(args.toolName, args.name);
    // Cursor's web tools are also reported as MCP calls.
    const look = /^web.?(search|fetch)$/i.test(name) ? lookOf(name, fields(args.args), result) : undefined;
    const subject = `${text(args.providerIdentifier)} ${name} ${neutral(args.args)}`.trim();
    return {
      kind: "mcp",
      subject,
      output: contentOf(result),
      ...look,
      ...(result.isError === true && { state: "failed" }),
    };
  },
};

/** A plan is the answer itself, so it also comes as text, whole. */
export function toCardEvents(call: NativeCall, redactor: Redactor): CardNews[] {
  const card = toCard(call, redactor);
  const plan = card.kind === "plan" && card.state === "done" ? text(fields(call.args).plan) : "";
  const shown: CardNews = { type: "card", card };
  return plan ? [shown, { type: "text", delta: `${plan}\n\n` }] : [shown];
}

export function toCard({ id, tool, args, state, result }: NativeCall, redactor: Redactor): Card {
  const clean = (value: string, limit: number): string => shorten(redactor.redact(withoutControlCodes(value)), limit);
  const known = lookOf(tool, fields(args), fields(result));
  // A known tool whose subject has moved is better shown as it came than as an empty card.
  const isUnderstood = known && (known.subject || known.todos?.length);
  const look: Look = isUnderstood ? known : { kind: "other", subject: neutral(args), output: neutral(result) };
  const output = state === "failed" ? problemOf(fields(result)) || look.output || neutral(result) : look.output;
  const subject = clean(look.subject, MAX_SUBJECT);
  return {
    id,
    state,
    ...look,
    tool: clean(tool, 60).replace(/\s+/g, " "),
    subject,
    output: clean(output ?? "", MAX_OUTPUT),
    diff: look.diff ? soundDiff(redactor.redact(withoutControlCodes(look.diff)), subject, MAX_OUTPUT) : undefined,
    todos: look.todos?.slice(0, MAX_TODOS).map((todo) => ({ ...todo, content: clean(todo.content, MAX_SUBJECT) })),
  };
}

function lookOf(tool: string, args: Fields, result: Fields): Look | undefined {
  const name = tool.toLowerCase().replace(/[^a-z]/g, "");
  return Object.hasOwn(LOOKS, name) ? LOOKS[name]?.(args, result) : undefined;
}

/** Keeps both ends, since a command's verdict comes last. */
function shorten(value: string, limit: number): string {
  if (value.length <= limit) return value;
  const left = `[${value.length - limit} characters left out]`;
  return `${value.slice(0, limit / 2)}\n${left}\n${value.slice(-limit / 2)}`.toWellFormed();
}

function neutral(payload: unknown): string {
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

function fetched(args: Fields, result: Fields): Look {
  return {
    kind: "web-fetch",
    subject: text(args.url),
    output: text(result.markdown, result.content, contentOf(result)),
  };
}

function contentOf({ content }: Fields): string {
  return lines(...list(content).map((part) => text(fields(fields(part).text).text)));
}

function describeReference(reference: unknown): string {
  const { title, url } = fields(reference);
  return `${text(title)} ${text(url)}`.trim();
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
