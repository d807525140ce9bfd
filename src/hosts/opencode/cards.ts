// Cards as OpenCode's tool parts. Marked as the provider's own work, they are drawn and stored, and never run.
import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Card } from "../../contract/step.ts";

type Look = [toolName: string, input: object];

/** OpenCode draws a tool by its name. The prefix keeps an unknown one from meaning something to it. */
const LOOKS: Record<Card["kind"], (card: Card) => Look> = {
  read: ({ subject }) => ["read", { filePath: subject }],
  shell: ({ subject }) => ["bash", { command: subject }],
  edit: ({ subject }) => ["edit", { filePath: subject }],
  write: ({ subject, output }) => ["write", { filePath: subject, content: output }],
  delete: ({ subject }) => ["delete", { path: subject }],
  ls: ({ subject }) => ["list", { path: subject }],
  glob: ({ subject }) => ["glob", { pattern: subject }],
  grep: ({ subject }) => ["grep", { pattern: subject }],
  "code-search": ({ subject }) => ["codesearch", { query: subject }],
  "web-search": ({ subject }) => ["websearch", { query: subject }],
  "web-fetch": ({ subject }) => ["webfetch", { url: subject }],
  todos: ({ todos }) => ["todowrite", { todos: todos?.map((todo) => ({ ...todo, priority: "medium" })) }],
  plan: ({ subject }) => ["plan", { title: subject }],
  // OpenCode's own look for this would offer a child session, and there is none.
  subagent: ({ subject }) => ["subagent", { task: subject }],
  mcp: ({ subject }) => ["mcp", { call: subject }],
  other: ({ tool, subject }) => [`cursor_${tool.replace(/\W/g, "_")}`, subject ? { input: subject } : {}],
};

/** Of what a card adds to OpenCode's session. */
const VERSION = 1;
const STILL_RUNNING = "Still running. Its result follows in a card of its own.";

/** One step's cards. */
export class CardWriter {
  readonly #open = new Map<string, { card: Card; toolCallId: string; toolName: string }>();

  *write(card: Card): Generator<LanguageModelV3StreamPart> {
    let call = this.#open.get(card.id);
    if (!call) {
      const [toolName, input] = LOOKS[card.kind](card);
      // One that began in an earlier step has a part there already.
      const toolCallId = card.state === "running" ? card.id : `${card.id}-end`;
      // OpenCode asks the user about three equal calls in a row, so each has its id in it. It does not draw an object.
      const origin = { version: VERSION, id: card.id, tool: card.tool, subject: card.subject };
      const json = JSON.stringify({ ...input, cursor: origin });
      yield { type: "tool-call", toolCallId, toolName, input: json, providerExecuted: true, dynamic: true };
      call = { card, toolCallId, toolName };
      this.#open.set(card.id, call);
    }
    if (card.state === "running") return;
    this.#open.delete(card.id);
    const { subject: title, output, diff, count, todos } = card;
    const metadata = { output, diff, count, matches: count, todos, diagnostics: {} };
    const outcome =
      card.state === "failed" ? { isError: true, result: output } : { result: { title, output, metadata } };
    yield { type: "tool-result", toolCallId: call.toolCallId, toolName: call.toolName, dynamic: true, ...outcome };
  }

  /** OpenCode takes a tool that outlasts its step for aborted. */
  *endStep(): Generator<LanguageModelV3StreamPart> {
    for (const { card } of this.#open.values()) yield* this.write({ ...card, state: "done", output: STILL_RUNNING });
  }
}
