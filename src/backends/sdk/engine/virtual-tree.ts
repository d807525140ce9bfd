import { posix } from "node:path";
import { type FileSystem, readOnlyFs, tempFs } from "@cursor/sdk";
import type { RunRequest } from "../../../core/ports.ts";

const SUBSTITUTE = "/workspace";

/**
 * The only tree that Cursor sees: nothing but our rule. The SDK's allowlist of tools is just a request header, and it
 * would still run a shell command if the service asked. With a virtual tree it has no shell and no real files.
 */
export function virtualTree(request: RunRequest): { fs: FileSystem; reportedWorkspacePath: string } {
  const root = reportablePath(request.workspace);
  const rule = `---\nalwaysApply: true\n---\n${ruleText(request, root)}\n`;
  return {
    fs: readOnlyFs(tempFs({ [posix.join(root, ".cursor/rules/host.mdc")]: rule })),
    reportedWorkspacePath: root,
  };
}

/** The SDK refuses Windows paths and anything under /tmp. */
function reportablePath(workspace = ""): string {
  const path = posix.normalize(workspace).replace(/(?<=.)\/$/, "");
  return path.startsWith("/") && !/^\/tmp(\/|$)/.test(path) ? path : SUBSTITUTE;
}

function ruleText({ instructions, tools, workspace }: RunRequest, root: string): string {
  const sections = [instructions];
  if (workspace) {
    const caveat = root === SUBSTITUTE && workspace !== root ? ` The path ${root} is a placeholder: never use it.` : "";
    sections.push(`# Project\nThe project's folder is ${workspace}.${caveat}`);
  }
  if (tools.length === 0) {
    sections.push("# Tools\nYou have no tools. Answer in text.");
  } else {
    sections.push(
      "# Tools\nYour built-in file and shell tools are switched off. Use these tools of the MCP server " +
        "`custom-user-tools` instead; they work on the real project. Their complete input schemas follow, " +
        "so call them directly, without looking them up.",
      ...tools.map(({ name, inputSchema }) => `## ${name}\n${JSON.stringify(inputSchema)}`),
    );
  }
  return sections.filter(Boolean).join("\n\n");
}
