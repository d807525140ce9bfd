// The SDK's stored login, read without the SDK, so that a command can describe it at once.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readJson } from "../system/files.ts";
import { type Environment, homeOf } from "../system/paths.ts";

export interface StoredLogin {
  email?: string;
  /** In milliseconds since the epoch. Absent for a key that never expires. */
  expiresAt?: number;
}

const loginFile = (env: Environment): string => join(homeOf(env), ".cursor", "sdk", "auth.json");

/** Whether `anycursor login` has left its file, usable or not. */
export function hasStoredLogin(env: Environment): boolean {
  return existsSync(loginFile(env));
}

/** Undefined if there is no usable file. The key in it is left to the SDK, and never returned. */
export function readStoredLogin(env: Environment): StoredLogin | undefined {
  const stored: Record<string, unknown> = Object(readJson(loginFile(env)));
  const { version, apiKey, email, apiKeyExpiresAtMs } = stored;
  if (version !== 1 || typeof apiKey !== "string") return undefined;
  return {
    email: typeof email === "string" ? email : undefined,
    expiresAt: typeof apiKeyExpiresAtMs === "number" ? apiKeyExpiresAtMs : undefined,
  };
}
