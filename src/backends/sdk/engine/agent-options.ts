// What an agent may see and do in a run: a virtual file tree and only the host's tools, or the real project and Cursor's
// own tools.
import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, posix } from "node:path";
import { type AgentOptions, type LocalAgentOptions, readOnlyFs, tempFs } from "@cursor/sdk";
import type { RunRequest } from "../../../contract/ports.ts";
import { digestOf } from "../../../contract/records.ts";
import { writingState } from "../../../state/files.ts";
import { attempt, writeInPrivateFolder } from "../../../system/files.ts";
import { DISABLED_SERVERS_FILE, writeProjectList } from "../../shared/mcp-servers.ts";
import { PLAN_EXCLUDED_TOOLS } from "../../shared/plan-mode.ts";
import { asRuleFile, composeRule, RULE_PATH } from "../../shared/rule.ts";
import { prepareWorkspace } from "../../shared/workspace.ts";
import { type EngineRequest, TOOL_SERVER } from "../protocol.ts";
import { admitTrustedFiles } from "./trust-guard.ts";

const PLACEHOLDER_PATH = "/workspace";
/** These come with `mcp`, but the host's tools have no resources and need no sign-in. */
const MCP_EXTRAS = ["listMcpResources", "readMcpResource", "mcpAuth"];
const SETTINGS_FILES = ["AGENTS.md", "CLAUDE.md", ".cursor/mcp.json", ".cursor/hooks.json", ".cursor/sandbox.json"];

export function agentOptionsFor(request: EngineRequest, scratch: string): AgentOptions {
  const { apiKey, model, cursorTools, tools, webSearch } = request;
  const common = { apiKey, model: { id: model.id, params: model.params, maxMode: model.maxMode } };
  if (!cursorTools) {
    const allowed = [...(tools.length > 0 ? ["mcp"] : []), ...(webSearch ? ["webSearch"] : [])];
    return { ...common, tools: allowed, disallowedTools: MCP_EXTRAS, local: virtualTree(request) };
  }
  // The SDK turns down every question, so asking one would only cost a model call.
  const disallowedTools = ["askQuestion", ...(cursorTools.mode === "plan" ? PLAN_EXCLUDED_TOOLS : [])];
  return { ...common, disallowedTools, local: realTree(request, scratch) };
}

/**
 * A tree that holds nothing but our rule. The SDK's allowlist of tools is only a request header, and the SDK would
 * still run a shell command if the service asked for one. With a virtual tree it has no shell and no real files.
 */
function virtualTree(request: RunRequest): LocalAgentOptions {
  const { workspace } = request.rule ?? request;
  const root = reportablePath(workspace);
  const placeholder = root === PLACEHOLDER_PATH && workspace !== root ? root : undefined;
  const rule = asRuleFile(composeRule(request, { server: TOOL_SERVER, placeholder }));
  return {
    fs: readOnlyFs(tempFs({ [posix.join(root, RULE_PATH)]: rule })),
    reportedWorkspacePath: root,
    cwd: process.cwd(),
    settingSources: ["project"],
  };
}

/** The SDK refuses Windows paths and anything under /tmp. */
function reportablePath(workspace = ""): string {
  const path = posix.normalize(workspace).replace(/(?<=.)\/$/, "");
  return path.startsWith("/") && !/^\/tmp(\/|$)/.test(path) ? path : PLACEHOLDER_PATH;
}

/** The real project, with the user's own Cursor settings, and beside it a private folder that holds our rule. */
function realTree(request: EngineRequest, scratch: string): LocalAgentOptions {
  const { workspace = "", projectSettings } = request;
  admitTrustedFiles(projectSettings?.trustedTexts ?? {});
  writeProjectList(scratch, workspace, DISABLED_SERVERS_FILE, projectSettings?.disabledServers ?? []);
  const parent = join(scratch, "rules");
  const rule = composeRule(request, { server: TOOL_SERVER, placeholder: parent });
  // The SDK reads rules and settings once for each set of folders, so any change to them needs another folder.
  const settings = [workspace, homedir()].map(modificationTimes);
  const folder = join(parent, digestOf(JSON.stringify([rule, settings, projectSettings])));
  writeRule(folder, rule);
  return {
    cwd: request.workspace,
    dirs: [folder],
    settingSources: ["all"],
    ...(request.cursorTools?.sandbox && { sandboxOptions: { enabled: true } }),
    // Without this, subagents would get back the tools that plan mode excludes.
    ...(request.cursorTools?.mode === "plan" && { subagentInherit: {} }),
  };
}

function writeRule(folder: string, rule: string): void {
  const file = join(folder, RULE_PATH);
  if (existsSync(file)) return;
  writingState(() => {
    prepareWorkspace(folder);
    writeInPrivateFolder(file, asRuleFile(rule));
  });
}

function modificationTimes(root: string): unknown[] {
  const rules = attempt(() => readdirSync(join(root, ".cursor/rules"), { recursive: true, encoding: "utf8" })) ?? [];
  return [...SETTINGS_FILES, ...rules.map((name) => join(".cursor/rules", name))].map((name) => [
    name,
    attempt(() => statSync(join(root, name)).mtimeMs),
  ]);
}
