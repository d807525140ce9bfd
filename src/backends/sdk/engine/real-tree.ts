import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { LocalAgentOptions } from "@cursor/sdk";
import { digestOf } from "../../../contract/records.ts";
import type { RunRequest } from "../../../contract/ports.ts";
import { attempt, writeInPrivateFolder } from "../../../system/files.ts";
import { asRuleFile, composeRule, RULE_PATH } from "../../shared/rule.ts";
import { prepareWorkspace } from "../../shared/workspace.ts";
import { TOOL_SERVER } from "./read-update.ts";

const SETTINGS = ["AGENTS.md", "CLAUDE.md", ".cursor/mcp.json", ".cursor/hooks.json", ".cursor/sandbox.json"];

/** The real project, with the user's own Cursor settings, and beside it a private folder that holds our rule. */
export function realTree(request: RunRequest, scratch: string): LocalAgentOptions {
  const parent = join(scratch, "rules");
  const rule = composeRule(request, { server: TOOL_SERVER, placeholder: parent });
  // The SDK reads rules and settings once for each set of folders, so any change to them needs another folder.
  const folder = join(parent, digestOf(JSON.stringify([rule, [request.workspace ?? "", homedir()].map(lastEdits)])));
  const file = join(folder, RULE_PATH);
  if (!existsSync(file)) {
    prepareWorkspace(folder);
    writeInPrivateFolder(file, asRuleFile(rule));
  }
  return {
    cwd: request.workspace,
    dirs: [folder],
    settingSources: ["all"],
    ...(request.native?.sandbox && { sandboxOptions: { enabled: true } }),
  };
}

function lastEdits(root: string): unknown[] {
  const rules = attempt(() => readdirSync(join(root, ".cursor/rules"), { recursive: true, encoding: "utf8" })) ?? [];
  return [...SETTINGS, ...rules.map((name) => join(".cursor/rules", name))].map((name) => [
    name,
    attempt(() => statSync(join(root, name)).mtimeMs),
  ]);
}
