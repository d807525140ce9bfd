import type { Card } from "../../../contract/step.ts";
import { commonView, type ToolView } from "../cards.ts";
import { toOpenCode2Error } from "../to-error.ts";
import type { Dialect } from "../to-stream-parts.ts";

export const DIALECT: Dialect = {
  viewOf,
  // OpenCode 2 keeps only the text of a tool that the provider ran.
  resultOf: ({ output, diff }) => diff ?? output,
  // If the model abandons a call that OpenCode was to run, OpenCode asks the model again. It does not for one that the
  // provider was to run, and the complete call then says who really runs it.
  announceCall: (id, toolName) => ({ type: "tool-input-start", id, toolName, providerExecuted: true }),
  toError: toOpenCode2Error,
};

function viewOf(card: Card): ToolView {
  switch (card.kind) {
    case "read":
    case "edit":
      return [card.kind, { path: card.subject }];
    case "write":
      return ["write", { path: card.subject, content: card.output }];
    case "shell":
      return ["shell", { command: card.subject }];
    case "subagent":
      return ["subagent", { agent: "Cursor", description: card.subject }];
    default:
      return commonView(card);
  }
}
