import type { RunRequest } from "../../contract/ports.ts";

export const RULE_PATH = ".cursor/rules/host.mdc";

interface RuleOptions {
  /** The MCP server under which the model sees the host's tools. */
  server: string;
  /** A folder that Cursor takes for the project, or for a part of it, and that is not. */
  placeholder?: string;
}

/** The text that carries the host's instructions, since Cursor takes no system prompt. */
export function composeRule(request: RunRequest, { server, placeholder }: RuleOptions): string {
  const { instructions, tools, workspace, native } = request;
  const sections = [instructions];
  if (workspace) {
    const caveat = placeholder ? ` The path ${placeholder} is a placeholder: never use it.` : "";
    sections.push(`# Project\nThe project's folder is ${workspace}.${caveat}`);
  }
  sections.push(
    `# Tools\n${(native ? adviseOnOwnTools : adviseOnHostTools)(tools.length > 0 ? server : undefined)}`,
    ...tools.map(({ name, inputSchema }) => `## ${name}\n${JSON.stringify(inputSchema)}`),
  );
  return sections.filter(Boolean).join("\n\n");
}

export function asRuleFile(rule: string): string {
  return `---\nalwaysApply: true\n---\n${rule}\n`;
}

const SCHEMAS_FOLLOW = "Their complete input schemas follow, so call them directly, without looking them up.";

function adviseOnHostTools(server?: string): string {
  if (!server) return "You have no tools. Answer in text.";
  return (
    "Your built-in file and shell tools are switched off. Use these tools of the MCP server " +
    `\`${server}\` instead; they work on the real project. ${SCHEMAS_FOLLOW}`
  );
}

function adviseOnOwnTools(server?: string): string {
  const own =
    "Use your built-in tools for files, search and the shell, whichever tools the instructions above name. " +
    "Your built-in question tool reaches nobody: ask in your answer instead.";
  return server ? `${own} You also have these tools of the MCP server \`${server}\`. ${SCHEMAS_FOLLOW}` : own;
}
