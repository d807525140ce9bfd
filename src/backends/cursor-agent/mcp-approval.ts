// Our MCP server's entry, and its approval. `--approve-mcps` would also approve the servers of the user's plugins.
import { hash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt, writeInPrivateFolder } from "../../system/files.ts";
import type { Paths } from "../../system/paths.ts";
import { writeProjectList } from "../shared/mcp-servers.ts";
import { SERVER_NAME, TICKET_VARIABLE } from "./relay/protocol.ts";

const RELAY = fileURLToPath(new URL("./relay/main.js", import.meta.url));

function relayServerEntry(ticket: string): object {
  // BUN_BE_BUN makes a host that was compiled with Bun act as the plain runtime.
  return { command: process.execPath, args: [RELAY], env: { [TICKET_VARIABLE]: ticket, BUN_BE_BUN: "1" } };
}

export function mcpConfig(): string {
  return JSON.stringify({ mcpServers: { [SERVER_NAME]: relayServerEntry(`\${env:${TICKET_VARIABLE}}`) } });
}

/**
 * Writes what `cursor-agent mcp enable` would, which spares each run a second start of the CLI: a digest of the folder
 * and of the entry with its variables filled in.
 */
export function approveOurServer(data: string, workspace: string, ticket: string): void {
  const approvals = [workspace, realpathSync.native(workspace)].map(
    (path) =>
      `${SERVER_NAME}-${hash("sha256", JSON.stringify({ path, server: relayServerEntry(ticket) })).slice(0, 16)}`,
  );
  writeProjectList(data, workspace, "mcp-approvals.json", approvals);
}

/** It lies among the lists of models, and so is pruned with them. The approval is then tried again. */
const refusalMark = (paths: Paths): string => join(paths.catalogs, "cli-refuses-approval");

/** The form of an approval is not documented. If the CLI has once not taken ours, runs fall back on `--approve-mcps`. */
export function cliAcceptsApproval(paths: Paths): boolean {
  return !existsSync(refusalMark(paths));
}

export function noteApprovalRefused(paths: Paths): void {
  attempt(() => writeInPrivateFolder(refusalMark(paths), ""));
}
