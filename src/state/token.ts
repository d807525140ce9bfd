// The HTTP server's bearer token.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { BridgeError, messageOf } from "../contract/errors.ts";
import { errorCode, makePrivateFolder, OWNER_ONLY, removeIfPossible } from "../system/files.ts";
import type { Paths } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";
import { readStored, type StoredFormat, toStoredText } from "./files.ts";

const FITS_A_HEADER = /^[!-~]+$/;
const TOKEN_FILE: StoredFormat<{ token: string }> = {
  version: 1,
  parse: ({ token }) => (typeof token === "string" && FITS_A_HEADER.test(token) ? { token } : undefined),
};

export function newToken(): string {
  return `anycursor-${randomBytes(24).toString("hex")}`;
}

/** The `token` setting, or else the stored token, which is generated on first use. */
export function loadToken({ token }: Settings, { token: path }: Paths): string {
  if (token !== undefined) {
    if (FITS_A_HEADER.test(token)) return token;
    const remedy = "Use only ASCII letters, digits and punctuation.";
    throw new BridgeError("invalid-settings", '"token" holds a character that no header can carry', { remedy });
  }
  if (!existsSync(path)) generate(path);
  const stored = readStored(path, TOKEN_FILE).value;
  if (stored) return stored.token;
  // Not replaced unasked, since every client that has the old token would be locked out.
  const remedy = "Delete it to get a new token, or set ANYCURSOR_TOKEN.";
  throw new BridgeError("invalid-settings", `${path} is unreadable, damaged or from a later release`, { remedy });
}

/** A link appears whole and never replaces a file, so processes that start together agree on one token. */
function generate(path: string): void {
  const temporary = `${path}.${process.pid}.tmp`;
  const token = newToken();
  try {
    makePrivateFolder(dirname(path));
    writeFileSync(temporary, `${toStoredText(TOKEN_FILE, { token })}\n`, { mode: OWNER_ONLY });
    linkSync(temporary, path);
  } catch (error) {
    const lostTheRace = errorCode(error) === "EEXIST" && existsSync(path);
    if (!lostTheRace) throw new BridgeError("state-unwritable", messageOf(error), { cause: error });
  } finally {
    removeIfPossible(temporary);
  }
}
