import { posix } from "node:path";
import { type LocalAgentOptions, readOnlyFs, tempFs } from "@cursor/sdk";
import type { RunRequest } from "../../../contract/ports.ts";
import { asRuleFile, composeRule, RULE_PATH } from "../../shared/rule.ts";
import { TOOL_SERVER } from "./read-update.ts";

const SUBSTITUTE = "/workspace";

/**
 * The only tree that Cursor sees: nothing but our rule. The SDK's allowlist of tools is just a request header, and it
 * would still run a shell command if the service asked. With a virtual tree it has no shell and no real files.
 */
export function virtualTree(request: RunRequest): LocalAgentOptions {
  const root = reportablePath(request.workspace);
  const placeholder = root === SUBSTITUTE && request.workspace !== root ? root : undefined;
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
  return path.startsWith("/") && !/^\/tmp(\/|$)/.test(path) ? path : SUBSTITUTE;
}
