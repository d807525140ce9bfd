import type { Card } from "../../../contract/step.ts";
import { commonView, type ToolView } from "../cards.ts";
import { toOpenCode1Error } from "../to-error.ts";
import type { Dialect } from "../to-stream-parts.ts";

export function createDialect(notify: (message: string) => void): Dialect {
  return {
    viewOf,
    resultOf: ({ subject, output, diff, count, todos }) => ({
      title: subject,
      output,
      metadata: { output, diff, count, matches: count, todos, diagnostics: {} },
    }),
    announceCall: (id, toolName) => ({ type: "tool-input-start", id, toolName }),
    toError: toOpenCode1Error,
    notify,
  };
}

function viewOf(card: Card): ToolView {
  switch (card.kind) {
    case "read":
    case "edit":
      return [card.kind, { filePath: card.subject }];
    case "write":
      return ["write", { filePath: card.subject, content: card.output }];
    case "shell":
      return ["bash", { command: card.subject }];
    case "subagent":
      // Drawn as a `task`, it would offer to open a child session, and there is none.
      return ["subagent", { task: card.subject }];
    default:
      return commonView(card);
  }
}
