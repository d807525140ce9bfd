// The tool as every host offers it, and its permission question. Hosts load this at their start, so it needs no schema.
import { withoutControlCodes } from "../system/redact.ts";
import { ACTIONS, type TaskJob, MODES } from "./contract.ts";

export const TOOL_NAME = "cursor_delegate";

export const TOOL_DESCRIPTION =
  "Hands a whole task to Cursor's agent, which works on it in this project with its own file, search and shell tools. " +
  "Returns its report, the changed files, and a handle for a follow-up. Use it when the user asks for Cursor to do " +
  "something, or for a large task that stands on its own. To run several tasks at once, isolate each. A background " +
  "task returns its handle at once; check on it, wait for it or cancel it with `action`.";

export const TOOL_SCHEMA = {
  type: "object" as const,
  properties: {
    task: {
      type: "string",
      description:
        "What to do; needed to start. Cursor does not see this conversation, so say all that it needs. Use relative paths.",
    },
    action: {
      type: "string",
      enum: [...ACTIONS],
      description: "`start`, the default, starts or follows up a task. The others take only a `handle`.",
    },
    mode: {
      type: "string",
      enum: [...MODES],
      description: "`agent`, the default, makes changes. `plan` studies the project and proposes a plan.",
    },
    model: { type: "string", description: "A Cursor model id. Leave it out unless the user named one." },
    isolate: {
      type: "boolean",
      description:
        "Work in a temporary copy of the git repository, and leave the project as it is until the changes are applied.",
    },
    background: { type: "boolean", description: "Return at once. The task goes on, even after this session ends." },
    cloud: {
      type: "boolean",
      description: "Run on Cursor's machines, from the pushed branch, and deliver a new branch. Only if the user asks.",
    },
    pr: { type: "boolean", description: "With `cloud`, also open a pull request." },
    handle: {
      type: "string",
      description: "From an earlier result, to go on with that task. Its mode, model and place of work carry over.",
    },
  },
};

const TASK_IN_A_QUESTION = 1500;
const TASK_IN_A_LINE = 200;

export interface Question {
  title: string;
  /** Several lines, for a dialog. */
  message: string;
  /** The task and what allowing it means, for a host that has room for one line. */
  line: string;
}

/** What a host asks the user before a job starts. Its text is free of control codes. */
export function toQuestion(job: TaskJob): Question {
  const { task, mode, model, warnings } = job;
  const consequence = `Cursor will use its own file and shell tools, without asking again, ${describePlace(job)}.`;
  const message = [
    consequence,
    ...(job.background ? ["It runs in the background, and goes on after this session ends."] : []),
    ...warnings,
    `Mode: ${mode}${model ? `, model: ${model}` : ""}`,
    "",
    shorten(task, TASK_IN_A_QUESTION),
  ].join("\n");
  const line = `${shorten(task.trim().replace(/\s+/g, " "), TASK_IN_A_LINE)} (${[consequence, ...warnings].join(" ")})`;
  return { title: "Hand this task to Cursor?", message: withoutControlCodes(message), line: withoutControlCodes(line) };
}

function describePlace({ cloud, isolate, folder }: TaskJob): string {
  if (!cloud) return `in ${isolate ? "a copy of " : ""}${folder}`;
  const delivery = cloud.opensPullRequest ? "push a branch and open a pull request" : "push a branch";
  return `on its own machines, on ${cloud.ref} of ${cloud.repository}, and may ${delivery}`;
}

function shorten(text: string, limit: number): string {
  return text.length > limit
    ? `${text.slice(0, limit).toWellFormed()}… (${text.length - limit} more characters)`
    : text;
}
