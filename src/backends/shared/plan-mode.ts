// Keeps a run in plan mode from changing the project. Cursor's plan mode is only a prompt, and its client approves any
// request to leave it. So we take away the tools that have no use in planning, and watch the ones that remain.
import { posix } from "node:path";
import { BridgeError } from "../../contract/errors.ts";
import { isObject } from "../../system/files.ts";
import { Redactor } from "../../system/redact.ts";
import { toDetail } from "./classify.ts";
import { type CursorToolCall, readCursorToolCall } from "./cursor-tool-call.ts";

/** By their names on the wire, which both the SDK and the CLI accept. `edit` stays, since plans are written with it. */
export const PLAN_EXCLUDED_TOOLS = [
  "switch_mode_tool_call",
  "delete_tool_call",
  "apply_agent_diff_tool_call",
  "generate_image_tool_call",
];

const READ_ONLY_PROGRAMS = "cat cd cut diff du echo find git grep head ls nl pwd rg sort stat tail true wc which".split(
  " ",
);
const READ_ONLY_GIT = "blame branch diff grep log ls-files rev-parse show status".split(" ");
/** The arguments with which one of those programs would write after all, or start another program. */
const WRITING_ARGUMENTS: Record<string, RegExp> = {
  find: /^-(delete|exec|ok|fls|fprint)/,
  git: /^(--out|--op|--ext-diff|-O)/,
  rg: /^--(pre|hostname-bin)/,
  sort: /^(-[^-]*o|--o|--co)/,
};
const LISTS_BRANCHES = /^(-[arv]+|--all|--show-current)$/;

/** Where Cursor and OpenCode tell the model to keep its plan. */
const PLAN_FILE = /(^|\/)(\.cursor|\.?opencode|\.?kilo)\/plans\/[^/]+\.md$/;
const HARMLESS_REDIRECTION = /(?<=\s)(2>&1|[12]?> ?\/dev\/null)(?=[\s|;&]|$)/g;
/** Quoted text that the shell expands nothing in, a separator between commands, or a word of plain characters. */
const SHELL_TOKEN = /(?:'[^']*'|"[^"$`\\]*"|[^\s'"$`\\<>(){}|;&#])+|&&|\|\||[|;\n]|[ \t]+/gy;
const SEPARATOR = /^(&&|\|\||[|;\n])$/;

/** What the model is told, so that it does not lose its run over a command that it took for harmless. */
export const PLAN_RULE =
  "You are in plan mode, and only the user can end it. Change nothing, and when asked to build, give the plan instead. " +
  `In the shell use only ${READ_ONLY_PROGRAMS.join(", ")} (of git only ${READ_ONLY_GIT.join(", ")}), ` +
  "without redirection, variables or substitution. Any other command, and any edit outside a plan file, ends your turn.";

/** The error to stop a run in plan mode with, if this call would change the project or leave that mode. */
export function planViolation(call: CursorToolCall, redactor = new Redactor()): BridgeError | undefined {
  const change = describeChange(call);
  if (change === undefined) return undefined;
  const remedy = "To have the work done, leave plan mode.";
  return new BridgeError("native-tool", toDetail(`in plan mode, it ${change}`, redactor), { remedy });
}

function describeChange({ tool, args, state, result }: CursorToolCall): string | undefined {
  if (tool === "task") return subagentCalls(result).map(describeChange).find(Boolean);
  const { path, command, targetModeId }: Record<string, unknown> = Object(args);
  // The report of a call's end may lack its arguments, and its start has been judged already.
  if (state !== "running" && args === undefined) return undefined;
  switch (tool) {
    case "switchMode":
      return targetModeId === "plan" || targetModeId === "ask" ? undefined : "asked to switch to another mode";
    case "shell":
      if (typeof command !== "string") return "began a command";
      return isReadOnlyCommand(command) ? undefined : `began the command \`${command}\``;
    case "edit":
    case "write":
    case "delete":
      if (typeof path !== "string") return `began to ${tool} a file`;
      return PLAN_FILE.test(posix.normalize(path.replaceAll("\\", "/"))) ? undefined : `began to ${tool} ${path}`;
    case "applyAgentDiff":
    case "generateImage":
    case "writeShellStdin":
      return `began to use ${tool}`;
    default:
      return undefined;
  }
}

/** The calls that a finished subagent got through. On the CLI, nothing shows them any earlier. */
function subagentCalls(result: unknown): CursorToolCall[] {
  const steps: unknown[] = isObject(result) && Array.isArray(result.conversationSteps) ? result.conversationSteps : [];
  return steps
    .flatMap((step) => (isObject(step) && isObject(step.toolCall) ? [readCursorToolCall("", step.toolCall, true)] : []))
    .filter((call) => call.state === "done");
}

/** Errs on the safe side: a command with any syntax beyond plain words, pipes and lists counts as one that writes. */
export function isReadOnlyCommand(command: string): boolean {
  const line = command.replace(HARMLESS_REDIRECTION, "");
  const tokens = line.match(SHELL_TOKEN) ?? [];
  if (tokens.join("") !== line) return false;
  const commands: string[][] = [[]];
  for (const token of tokens) {
    if (SEPARATOR.test(token)) commands.push([]);
    else if (token.trim()) commands.at(-1)?.push(token.replace(/['"]/g, ""));
  }
  return commands.every(([program, ...args]) => program === undefined || onlyReads(program, args));
}

function onlyReads(program: string, args: string[]): boolean {
  if (!READ_ONLY_PROGRAMS.includes(program) || args.some((arg) => WRITING_ARGUMENTS[program]?.test(arg))) return false;
  return program !== "git" || gitOnlyReads(args);
}

function gitOnlyReads([first = "", ...rest]: string[]): boolean {
  if (first === "--no-pager") return gitOnlyReads(rest);
  if (first === "-C") return gitOnlyReads(rest.slice(1));
  // In `git grep`, O opens the matches in another program, also as one of several letters behind a dash.
  if (first === "grep" && rest.some((arg) => /^-[a-zA-Z0-9]*O/.test(arg))) return false;
  return READ_ONLY_GIT.includes(first) && (first !== "branch" || rest.every((arg) => LISTS_BRANCHES.test(arg)));
}
