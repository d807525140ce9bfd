// Where pi looks for packages, and what the items of its list refer to.
import { dirname, join } from "node:path";
import { agentFolder, readStoredKey, resolvePath } from "../hosts/pi/stored-key.ts";
import { parseJson, pathOfUrl } from "../system/files.ts";
import { ConfigError, type Jsonc, type JsoncFile, parsable, readJsonc } from "../system/jsonc.ts";
import type { Environment } from "../system/paths.ts";
import type { Host, Plugin } from "./host.ts";
import { pluginAt } from "./plugin-list.ts";

const SETTINGS = "settings.json";
const REMOTE = /^(?:git|github|https?|ssh):/;
const REPOSITORY =
  /^(?:git:(?!\/\/))?(?:\w+:\/\/)?(?:[^@/]+@)?([^:/]+)(?::\d+(?=\/))?[:/]([^@#?]+?)(?:\.git)?\/?(?:[@#?]|$)/;
/** A filter, as `pi config` writes it, that keeps our extension from loading. */
const EXCLUDES_US = /^[-!].*(?:hosts\/pi\/extension\.js|\*)$/;

export const pi: Host = {
  id: "pi",
  name: "pi",
  nextStep: "Start pi, sign in with /login cursor if you have not, and pick a Cursor model with /model.",
  oldestVersions: ["1.6.0"],
  updateCommand: "pi update",
  storedKey: readStoredKey,
  config: (env) => ({
    noun: "package",
    keys: ["packages"],
    folder: agentFolder(env),
    fileNames: [SETTINGS],
    listsOverride: false,
    newFile: { name: SETTINGS, text: "" },
    projectPaths: (cwd) => [join(cwd, ".pi", SETTINGS)],
    read: readSettings,
    identify: (item, file) => identify(item, file, env),
    spell: (installation) => installation,
    howToRemove: "Take it out with pi remove",
    brokenProjectFile: "warning",
  }),
};

/** pi ignores a file that is not plain JSON, so an entry there would do nothing. */
function readSettings(path: string): JsoncFile {
  const file = readJsonc(path);
  if (file.text === "" || parseJson(parsable(file))) return file;
  throw new ConfigError(path, "pi cannot read this file", "Make it plain JSON, with no comments or trailing commas.");
}

function identify(item: unknown, file: Jsonc, env: Environment): Plugin | undefined {
  const { source, extensions }: Record<string, unknown> = typeof item === "object" ? { ...item } : { source: item };
  if (typeof source !== "string") return undefined;
  const isSwitchedOff =
    Array.isArray(extensions) && (extensions.length === 0 || extensions.some((rule) => EXCLUDES_US.test(rule)));
  const plugin = pluginAt(pathOf(source.trim(), dirname(file.path), env));
  return isSwitchedOff ? { ...plugin, notLoaded: "switched off" } : plugin;
}

/** pi installs what it fetches beside the settings that name it. */
function pathOf(source: string, base: string, env: Environment): string {
  const npmName = /^npm:\s*((?:@[^/]+\/)?[^@]+)/.exec(source)?.[1];
  if (npmName) return join(base, "npm", "node_modules", npmName);
  if (REMOTE.test(source)) return join(base, "git", ...(REPOSITORY.exec(source)?.slice(1) ?? []));
  return pathOfUrl(source) ?? resolvePath(env, base, source);
}
