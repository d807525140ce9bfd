// The tool as every host offers it. Hosts load this at their start, so it is plain data.
import { MODES } from "./contract.ts";

export const TOOL_NAME = "cursor_delegate";

export const TOOL_DESCRIPTION =
  "Hands a whole task to Cursor's agent, which works on it in this project with its own file, search and shell tools. " +
  "Returns its report, the changed files, and a handle for a follow-up. Use it when the user asks for Cursor to do " +
  "something, or for a large task that stands on its own. To run several tasks at once, isolate each.";

export const TOOL_SCHEMA = {
  type: "object" as const,
  properties: {
    task: {
      type: "string",
      description: "What to do. Cursor does not see this conversation, so say all that it needs. Use relative paths.",
    },
    mode: {
      type: "string",
      enum: [...MODES],
      description: "`agent`, the default, makes changes. `plan` studies the project and proposes a plan.",
    },
    model: { type: "string", description: "A Cursor model id. Leave it out unless the user named one." },
    isolate: {
      type: "boolean",
      description: "Work in a temporary copy of the git repository and return a patch, leaving the project as it is.",
    },
    handle: {
      type: "string",
      description: "From an earlier result, to go on with that task. Its mode, model and isolation carry over.",
    },
  },
  required: ["task"],
};
