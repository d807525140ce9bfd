// Cursor takes no system prompt, so the host's instructions reach the model as a rule that always applies.
import type { RunRequest } from "../../contract/ports.ts";
import type { Tool } from "../../contract/step.ts";
import { PLAN_RULE } from "./plan-mode.ts";

export const RULE_PATH = ".cursor/rules/host.mdc";

interface RuleOptions {
  /** The MCP server under which the model sees the host's tools. */
  server: string;
  /** A path that Cursor shows the model as the project or a part of it, although it is only our own or made up. */
  placeholder?: string;
  /** For a backend where Cursor's own prompt lists only the names of the host's tools. */
  withDescriptions?: boolean;
}

export function composeRule(request: RunRequest, { server, placeholder, withDescriptions }: RuleOptions): string {
  const { instructions, tools, workspace, cursorTools } = request;
  const sections = [
    instructions,
    describeProject(workspace, placeholder),
    cursorTools?.mode === "plan" && `# Plan mode\n${PLAN_RULE}`,
    `# Tools\n${cursorTools ? adviseOnCursorTools(request, server) : adviseOnHostTools(request, server)}`,
    ...tools.map((tool) => describeTool(tool, withDescriptions)),
  ];
  return sections.filter(Boolean).join("\n\n");
}

export function asRuleFile(rule: string): string {
  return `---\nalwaysApply: true\n---\n${rule}\n`;
}

function describeProject(workspace: string | undefined, placeholder: string | undefined): string | undefined {
  const caveat = placeholder ? ` The path ${placeholder} is a placeholder: never use it.` : "";
  if (workspace) return `# Project\nThe project's folder is ${workspace}.${caveat}`;
  if (!placeholder) return undefined;
  return `# Project\nThe project's folder is unknown, unless the conversation names it.${caveat}`;
}

function describeTool({ name, description, inputSchema }: Tool, withDescription = false): string {
  return [`## ${name}`, withDescription && description, JSON.stringify(inputSchema)].filter(Boolean).join("\n");
}

const SCHEMAS_FOLLOW = "Their complete input schemas follow, so call them directly, without looking them up.";

function adviseOnHostTools({ tools, webSearch }: RunRequest, server: string): string {
  if (tools.length === 0) {
    return webSearch ? "Your only tool is your built-in web search." : "You have no tools. Answer in text.";
  }
  return (
    `${webSearch ? "You may use your built-in web search. " : ""}Your built-in file and shell tools are switched off. ` +
    `Use these tools of the MCP server \`${server}\` instead; they work on the real project. ${SCHEMAS_FOLLOW}`
  );
}

function adviseOnCursorTools({ tools }: RunRequest, server: string): string {
  const advice =
    "Use your built-in tools for files, search and the shell, whichever tools the instructions above name. " +
    "Your built-in question tool reaches nobody: ask in your answer instead.";
  if (tools.length === 0) return advice;
  return `${advice} You also have these tools of the MCP server \`${server}\`. ${SCHEMAS_FOLLOW}`;
}
