// Cursor keeps the names of disabled MCP servers in its data folder. It gets a private one from us, and so would start them.
import { join } from "node:path";
import { writingState } from "../../state/files.ts";
import { isObject, readJson, writeInPrivateFolder } from "../../system/files.ts";
import { type Environment, homeOf } from "../../system/paths.ts";
import { MCP_FILE } from "../../trust/command-files.ts";
import { type Place, parseBothWays, readSettingsText, settingsFolders } from "../../trust/project-commands.ts";

export const DISABLED_SERVERS_FILE = "mcp-disabled.json";

/** The servers that `cursor-agent mcp disable` has switched off for this project, and those that say so in their entry. */
export function findDisabledServers(place: Place, env: Environment): string[] {
  const home = homeOf(env);
  const folders = settingsFolders(place);
  const data = env.CURSOR_DATA_DIR?.trim() || join(home, ".cursor");
  const listed = folders.flatMap(({ original }) => readJson(projectFile(data, original, DISABLED_SERVERS_FILE)));
  const marked = [home, ...folders.map(({ path }) => path)]
    .flatMap(serversIn)
    .filter(([, entry]) => isObject(entry) && (entry.disabled === true || entry.enabled === false));
  return [...listed.filter((name) => typeof name === "string"), ...marked.map(([name]) => name)];
}

/** The names and entries in a folder's `.cursor/mcp.json`. */
export function serversIn(folder: string): [string, unknown][] {
  const readings = parseBothWays(readSettingsText(join(folder, MCP_FILE)));
  return readings.flatMap(({ mcpServers }) => Object.entries(mcpServers ?? {}));
}

/** Puts a list where Cursor looks for it when it works in `workspace`, with `data` as its data folder. */
export function writeProjectList(data: string, workspace: string, name: string, list: string[]): void {
  for (const folder of new Set([workspace, ...settingsFolders({ workspace }).map(({ path }) => path)])) {
    writingState(() => writeInPrivateFolder(projectFile(data, folder, name), JSON.stringify(list)));
  }
}

function projectFile(data: string, folder: string, name: string): string {
  const slug = folder.split(/[^a-z\d]+/i).filter(Boolean);
  return join(data, "projects", slug.join("-"), name);
}
