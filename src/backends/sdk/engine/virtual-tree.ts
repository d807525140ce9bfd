import { posix } from "node:path";
import { type FileSystem, readOnlyFs, tempFs } from "@cursor/sdk";
import type { RunRequest } from "../../../core/ports.ts";
import { composeRule, RULE_PATH } from "../../shared/rule.ts";

const SUBSTITUTE = "/workspace";

/**
 * The only tree that Cursor sees: nothing but our rule. The SDK's allowlist of tools is just a request header, and it
 * would still run a shell command if the service asked. With a virtual tree it has no shell and no real files.
 */
export function virtualTree(request: RunRequest): { fs: FileSystem; reportedWorkspacePath: string } {
  const root = reportablePath(request.workspace);
  const placeholder = root === SUBSTITUTE && request.workspace !== root ? root : undefined;
  const rule = composeRule(request, { server: "custom-user-tools", placeholder });
  return {
    fs: readOnlyFs(tempFs({ [posix.join(root, RULE_PATH)]: rule })),
    reportedWorkspacePath: root,
  };
}

/** The SDK refuses Windows paths and anything under /tmp. */
function reportablePath(workspace = ""): string {
  const path = posix.normalize(workspace).replace(/(?<=.)\/$/, "");
  return path.startsWith("/") && !/^\/tmp(\/|$)/.test(path) ? path : SUBSTITUTE;
}
