import { readFileSync } from "node:fs";
import { join } from "node:path";
import { valueIn } from "../../system/files.ts";
import { type Environment, xdgFolder } from "../../system/paths.ts";

/** The key in OpenCode's own sign-in. OpenCode asks for a provider's models before it hands over the key. */
export function readStoredKey(env: Environment): string | undefined {
  const path = join(xdgFolder(env, "DATA", "opencode"), "auth.json");
  const read = (): string => env.OPENCODE_AUTH_CONTENT || readFileSync(path, "utf8");
  const key = valueIn(read, "cursor", "key");
  return (typeof key === "string" && key.trim()) || undefined;
}
