import { readFileSync } from "node:fs";
import { join } from "node:path";
import { valueIn } from "../../system/files.ts";
import { type Environment, xdgFolder } from "../../system/paths.ts";

/**
 * The key in the sign-in of OpenCode 1 or Kilo. They ask for a provider's models before any hook can see the key,
 * and each account has its own models.
 */
export function readStoredKey(env: Environment, host: "OpenCode" | "Kilo" = "OpenCode"): string | undefined {
  const path = join(xdgFolder(env, "DATA", host.toLowerCase()), "auth.json");
  const read = (): string => env[`${host.toUpperCase()}_AUTH_CONTENT`] || readFileSync(path, "utf8");
  const key = valueIn(read, "cursor", "key");
  return (typeof key === "string" && key.trim()) || undefined;
}
