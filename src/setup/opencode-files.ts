// Where OpenCode looks for its config.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type JsoncFile, readJsonc } from "../system/jsonc.ts";
import { type Environment, xdgFolder } from "../system/paths.ts";

export const PLUGINS = "plugin";

const NAMES = ["opencode.json", "opencode.jsonc"];
/** OpenCode fills in `{env:NAME}` before it parses, so one may stand for a value without any quotes. */
const BARE_VARIABLE = /(?<="\s*:\s*)\{env:[^}"\r\n]+\}/g;

export function readConfig(path: string): JsoncFile {
  return readJsonc(path, BARE_VARIABLE);
}

export function globalFolder(env: Environment): string {
  return xdgFolder(env, "CONFIG", "opencode");
}

/** In OpenCode's order. A later file's plugin list replaces an earlier one's. */
export function globalPaths(env: Environment): string[] {
  return ["config.json", ...NAMES].map((name) => join(globalFolder(env), name));
}

/** The global file whose plugin list counts, else the one where a user would look for it. */
export function mainConfig(env: Environment): JsoncFile {
  const files = globalPaths(env).map(readConfig);
  const named = (name: string): JsoncFile | undefined =>
    files.find((file) => file.bytes && file.path === join(globalFolder(env), name));
  return (
    files.findLast((file) => PLUGINS in file.values) ??
    named("opencode.json") ??
    named("opencode.jsonc") ??
    readConfig(join(globalFolder(env), "opencode.json"))
  );
}

/** The files that OpenCode would also load in this folder, in its order. Their plugins add to the global ones. */
export function localPaths(env: Environment, cwd: string): string[] {
  const project = env.OPENCODE_DISABLE_PROJECT_CONFIG ? [] : projectFolders(cwd);
  const folders = [...project, ...project.map((folder) => join(folder, ".opencode")), env.OPENCODE_CONFIG_DIR];
  const paths = [
    env.OPENCODE_CONFIG,
    ...folders.flatMap((folder) => NAMES.map((name) => folder && join(folder, name))),
  ];
  return [...new Set(paths.flatMap((path) => (path ? resolve(cwd, path) : [])))].filter(
    (path) => existsSync(path) && !globalPaths(env).includes(path),
  );
}

/** From the repository's root down to this folder. */
function projectFolders(folder: string): string[] {
  const isTop = existsSync(join(folder, ".git")) || dirname(folder) === folder;
  return isTop ? [folder] : [...projectFolders(dirname(folder)), folder];
}
