import type { RunRequest } from "../../core/ports.ts";

export const RULE_PATH = ".cursor/rules/host.mdc";

interface RuleOptions {
  /** The MCP server under which the model sees the host's tools. */
  server: string;
  /** The folder that Cursor takes for the project, if it is not the real one. */
  placeholder?: string;
}

/** The always-applied rule that carries the host's instructions, since Cursor takes no system prompt. */
export function composeRule(
  { instructions, tools, workspace }: RunRequest,
  { server, placeholder }: RuleOptions,
): string {
  const sections = [instructions];
  if (workspace) {
    const caveat = placeholder ? ` The path ${placeholder} is a placeholder: never use it.` : "";
    sections.push(`# Project\nThe project's folder is ${workspace}.${caveat}`);
  }
  if (tools.length === 0) {
    sections.push("# Tools\nYou have no tools. Answer in text.");
  } else {
    sections.push(
      "# Tools\nYour built-in file and shell tools are switched off. Use these tools of the MCP server " +
        `\`${server}\` instead; they work on the real project. Their complete input schemas follow, ` +
        "so call them directly, without looking them up.",
      ...tools.map(({ name, inputSchema }) => `## ${name}\n${JSON.stringify(inputSchema)}`),
    );
  }
  return `---\nalwaysApply: true\n---\n${sections.filter(Boolean).join("\n\n")}\n`;
}
