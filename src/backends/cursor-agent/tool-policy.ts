// What a run lets the CLI's own tools do. Flags and configuration share that job, so they are decided together.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { BridgeError } from "../../contract/errors.ts";
import type { RunRequest } from "../../contract/ports.ts";
import { attempt, readJson } from "../../system/files.ts";
import { PLAN_EXCLUDED_TOOLS } from "../shared/plan-mode.ts";
import { PLUGIN_SERVER_NAME, SERVER_NAME } from "./relay/protocol.ts";

export interface ToolPolicy {
  flags: string[];
  /** Keys for the CLI's `cli-config.json`. */
  config: Record<string, unknown>;
}

/** Cursor rejects a list of tools that has the first of these without the second, which looks up schemas. */
const MCP_TOOLS = ["mcp_tool_call", "get_mcp_tools_tool_call"];
/** A relative glob covers only the workspace. */
const CHANGES = ["Shell(*)", "Write(**)", "Write(/**)"];
const READS = ["Read(**)", "Read(/**)", "WebFetch(*)"];

const rules = z.array(z.string()).catch([]);
const toolSettings = z
  .object({
    permissions: z.object({ allow: rules, deny: rules }).catch({ allow: [], deny: [] }),
    sandbox: z.record(z.string(), z.unknown()).optional().catch(undefined),
    attribution: z.unknown().optional(),
  })
  .catch({ permissions: { allow: [], deny: [] } });

/** `userConfig` is the user's own `cli-config.json`, and `home` their home folder. */
export function toolPolicyFor(request: RunRequest, userConfig: unknown, home: string): ToolPolicy {
  const { cursorTools, workspace = "", webSearch = false } = request;
  if (!cursorTools) return hostToolsOnly(webSearch);
  const { permissions, sandbox, attribution } = toolSettings.parse(userConfig);
  const isPlanning = cursorTools.mode === "plan";
  if (!isPlanning && !cursorTools.sandbox) return { flags: ["--force"], config: { permissions, sandbox, attribution } };

  // `--force` would approve a switch of mode, and it runs every command outside the sandbox. So does a `Shell` rule on
  // an allow list, be it the user's or the project's. Both are left out, and the project's deny rules are copied.
  if (cursorTools.sandbox) requireSandbox([home, ...foldersUpFrom(workspace)]);
  const projectDenies = foldersUpFrom(workspace).flatMap(
    (folder) => toolSettings.parse(readJson(join(folder, ".cursor", "cli.json"))).permissions.deny,
  );
  const userMcpTools = permissions.allow.filter((rule) => rule.startsWith("Mcp("));
  const allow = [`Mcp(${PLUGIN_SERVER_NAME}:*)`, ...userMcpTools, ...READS, ...(isPlanning ? [] : ["Write(**)"])];
  const deny = [...permissions.deny, ...projectDenies, ...(isPlanning ? CHANGES : [])];
  return {
    flags: [
      "--disable-project-configs",
      ...(cursorTools.sandbox ? ["--sandbox", "enabled"] : []),
      ...(isPlanning ? ["--mode", "plan", "--exclude-tools", [...PLAN_EXCLUDED_TOOLS, "shell_tool_call"].join()] : []),
    ],
    config: {
      approvalMode: "allowlist",
      permissions: { allow, deny },
      autoAcceptWebSearch: true,
      sandbox: cursorTools.sandbox ? { ...sandbox, mode: "enabled" } : sandbox,
      attribution,
    },
  };
}

/** There is no `--force`, so a tool that Cursor offers the model in spite of the list is still refused. */
export function hostToolsOnly(webSearch: boolean): ToolPolicy {
  return {
    flags: ["--allowed-tools", [...MCP_TOOLS, ...(webSearch ? ["web_search_tool_call"] : [])].join()],
    config: {
      approvalMode: "allowlist",
      permissions: { allow: [`Mcp(${SERVER_NAME}:*)`], deny: [...CHANGES, ...READS] },
      autoAcceptWebSearch: webSearch,
    },
  };
}

/** The CLI itself refuses to start where the system has no sandbox. These are the cases in which it might not. */
function requireSandbox(folders: string[]): void {
  if (process.platform === "win32") throw new BridgeError("sandbox-unavailable", "on Windows it needs WSL");
  for (const path of folders.map((folder) => join(folder, ".cursor", "sandbox.json"))) {
    if (!attempt(() => readFileSync(path, "utf8"))?.includes('"insecure_none"')) continue;
    const remedy = "Remove `insecure_none` from that file, or turn the `sandbox` setting off.";
    throw new BridgeError("sandbox-unavailable", `${path} switches it off`, { remedy });
  }
}

function foldersUpFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}
