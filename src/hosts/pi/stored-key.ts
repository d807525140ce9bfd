import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { valueIn } from "../../system/files.ts";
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
  const read = (): string => new TextDecoder().decode(readFileSync(join(agentFolder(env), "auth.json")));
  const { access, key }: Record<string, unknown> = Object(valueIn(read, "cursor"));
  if (typeof access === "string") return access;
  return typeof key === "string" && key && !/^!|\$/.test(key) ? key.trim() : undefined;
}
