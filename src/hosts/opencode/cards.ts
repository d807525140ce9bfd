// Cards as OpenCode's tool parts. Marked as the provider's own work, they are drawn and stored, and never run.
import type { JSONValue, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Card } from "../../contract/step.ts";

/** The tool that OpenCode is to draw a card as, and that tool's input. */
export type ToolView = [toolName: string, input: object];

export interface CardStyle {
  viewOf(card: Card): ToolView;
  /** The result of a card that is done. */
  resultOf(card: Card): NonNullable<JSONValue>;
}

/** What a card keeps in its input under `cursor`, so that it can be told from a call and put into words later. */
export type CardOrigin = Pick<Card, "id" | "tool" | "subject">;

/** How both OpenCodes draw a card, unless the dialect knows better. The prefix keeps an unknown name from meaning something. */
export function commonView({ kind, tool, subject, todos }: Card): ToolView {
  switch (kind) {
    case "delete":
      return ["delete", { path: subject }];
    case "ls":
      return ["list", { path: subject }];
    case "glob":
    case "grep":
      return [kind, { pattern: subject }];
    case "code-search":
      return ["codesearch", { query: subject }];
    case "web-search":
      return ["websearch", { query: subject }];
    case "web-fetch":
      return ["webfetch", { url: subject }];
    case "todos":
      return ["todowrite", { todos: todos?.map((todo) => ({ ...todo, priority: "medium" })) }];
    case "plan":
      return ["plan", { title: subject }];
    case "mcp":
      return ["mcp", { call: subject }];
    default:
      return [`cursor_${tool.replace(/\W/g, "_")}`, subject ? { input: subject } : {}];
  }
}

/** The version of the `cursor` field that a card adds to OpenCode's session. */
const VERSION = 1;
const STILL_RUNNING = "Still running. Its result follows in a card of its own.";

/** One step's cards. */
export class CardWriter {
  readonly #open = new Map<string, { card: Card; toolCallId: string; toolName: string }>();
  readonly #style: CardStyle;

  constructor(style: CardStyle) {
    this.#style = style;
  }

  *write(card: Card): Generator<LanguageModelV3StreamPart> {
    let call = this.#open.get(card.id);
    if (!call) {
      const [toolName, input] = this.#style.viewOf(card);
      // A card that began in an earlier step already has a part there, under the plain id.
      const toolCallId = card.state === "running" ? card.id : `${card.id}-end`;
      // OpenCode asks the user about three equal calls in a row, so each input holds its card's id.
      // The id is inside an object, because OpenCode draws only the plain values of an input.
      const origin = { version: VERSION, id: card.id, tool: card.tool, subject: card.subject };
      const json = JSON.stringify({ ...input, cursor: origin });
      yield { type: "tool-call", toolCallId, toolName, input: json, providerExecuted: true, dynamic: true };
      call = { card, toolCallId, toolName };
      this.#open.set(card.id, call);
    }
    if (card.state === "running") return;
    this.#open.delete(card.id);
    const outcome =
      card.state === "failed" ? { isError: true, result: card.output } : { result: this.#style.resultOf(card) };
    yield { type: "tool-result", toolCallId: call.toolCallId, toolName: call.toolName, dynamic: true, ...outcome };
  }

  /** Closes the open cards, since OpenCode would show a tool that outlasts its step as aborted. */
  *endStep(): Generator<LanguageModelV3StreamPart> {
    for (const { card } of this.#open.values()) yield* this.write({ ...card, state: "done", output: STILL_RUNNING });
  }
}
