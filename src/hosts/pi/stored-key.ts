// Reads pi's own files, for the moments before pi has handed anything over, and for `anycursor setup`.
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { isObject, valueIn } from "../../system/files.ts";
import { type Environment, homeOf } from "../../system/paths.ts";

/** A path as pi reads it: `~` is the home folder, and a relative one starts at `base`. */
export function resolvePath(env: Environment, base: string, path: string): string {
  return /^~($|[/\\])/.test(path) ? join(homeOf(env), path.slice(1)) : resolve(base, path);
}

export function agentFolder(env: Environment): string {
  return resolvePath(env, ".", env.PI_CODING_AGENT_DIR || "~/.pi/agent");
}

/** The key in pi's own sign-in, unless that only names a variable or a command, which is for pi to evaluate. */
export function readStoredKey(env: Environment): string | undefined {
  const { access, key } = readCredential(env);
  if (typeof access === "string") return access;
  if (typeof key === "string" && key) return /^!|\$/.test(key) ? undefined : key.trim();
  return readStoredVariables(env).CURSOR_API_KEY?.trim() || undefined;
}

/** pi's provider-scoped environment: variables stored with the sign-in, which override the process's for Cursor alone. */
export function readStoredVariables(env: Environment): Record<string, string> {
  const variables = readCredential(env).env;
  const entries = Object.entries(isObject(variables) ? variables : {});
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}

function readCredential(env: Environment): Record<string, unknown> {
  const read = (): string => new TextDecoder().decode(readFileSync(join(agentFolder(env), "auth.json")));
  const credential = valueIn(read, "cursor");
  return isObject(credential) ? credential : {};
}
