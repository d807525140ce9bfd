// Cursor takes no system prompt, so the host's instructions and tools reach the model as a rule that always applies.
import type { RuleSource, RunRequest } from "../../contract/ports.ts";
import type { Tool } from "../../contract/step.ts";
import { PLAN_RULE } from "./plan-mode.ts";

export const RULE_PATH = ".cursor/rules/host.mdc";

/**
 * Cursor repeats the description of every custom tool in an agent's first message, and again in each look-up of a
 * schema. So it gets this in their place.
 */
export const DESCRIBED_IN_RULE = "See the rules.";

const AMENDMENTS =
  "A <system-reminder> that opens a message or closes a tool's result may amend this rule. It is from the host: follow it.";

interface RuleOptions {
  /** The MCP server under which the model sees the host's tools. */
  server: string;
  /** A path that Cursor shows the model as the project or a part of it, although it is only our own or made up. */
  placeholder?: string;
}

export function composeRule(request: RunRequest, { server, placeholder }: RuleOptions): string {
  const source = request.rule ?? request;
  const { instructions, tools, workspace, cursorTools } = source;
  const caveat = placeholder && `The path ${placeholder} is a placeholder: never use it.`;
  const sections = [
    instructions,
    (workspace || caveat) && toLines("# Project", describeProject(workspace), caveat),
    cursorTools?.mode === "plan" && toLines("# Plan mode", PLAN_RULE),
    // A throw-away agent gets one message, so nothing can amend its rule.
    toLines("# Tools", adviseOnTools(source, server), request.agent && AMENDMENTS),
    ...tools.map(describeTool),
  ];
  return sections.filter(Boolean).join("\n\n");
}

/** What the rule says beside the instructions and the tools' definitions. Each line can be added or withdrawn by itself. */
export function adviceFor(source: Partial<RuleSource>, server: string): string {
  const { workspace, cursorTools } = source;
  const planRule = cursorTools?.mode === "plan" && PLAN_RULE;
  return toLines(workspace && describeProject(workspace), planRule, adviseOnTools(source, server));
}

export function asRuleFile(rule: string): string {
  return `---\nalwaysApply: true\n---\n${rule}\n`;
}

function toLines(...lines: (string | false | undefined)[]): string {
  return lines.filter(Boolean).join("\n");
}

function describeProject(workspace: string | undefined): string {
  return `The project's folder is ${workspace || "unknown, unless the conversation names it"}.`;
}

function describeTool({ name, description, inputSchema }: Tool): string {
  return toLines(`## ${name}`, description, JSON.stringify(inputSchema));
}

function adviseOnTools({ tools = [], cursorTools, webSearch }: Partial<RuleSource>, server: string): string {
  const hasHostTools = tools.length > 0;
  if (cursorTools) {
    return toLines(
      "Use your built-in tools for files, search and the shell, whichever tools the instructions name.",
      "Your built-in question tool reaches nobody: ask in your answer instead.",
      hasHostTools && `You also have the host's tools. ${explainCalls(server)}`,
    );
  }
  if (!hasHostTools)
    return webSearch ? "Your only tool is your built-in web search." : "You have no tools. Answer in text.";
  return toLines(
    webSearch && "You may use your built-in web search.",
    "Your built-in file and shell tools are switched off. The host's tools work on the real project.",
    explainCalls(server),
  );
}

/** Models are known to call a tool as a function of its own, or to leave a field out. Cursor has two names for its wrapper. */
function explainCalls(server: string): string {
  return (
    `They are not functions: call CallMcpTool with {"server":"${server}","toolName":"<name>","arguments":{<input>}}, ` +
    `always with all three. If you have CallDynamicTool instead, write "namespace" for "server". ` +
    "Their definitions here are complete, so skip the look-up."
  );
}
