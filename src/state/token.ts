// The HTTP server's bearer token.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "zod";
import { BridgeError, messageOf } from "../contract/errors.ts";
import { errorCode, makePrivateFolder, OWNER_ONLY, readJson, removeIfPossible } from "../system/files.ts";
import type { Paths } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";

const FITS_A_HEADER = /^[!-~]+$/;
const tokenFile = z.object({ version: z.literal(1), token: z.string().regex(FITS_A_HEADER) });

/** The `token` setting, or else the stored token, which is generated on first use. */
export function loadToken({ token }: Settings, { token: path }: Paths): string {
  if (token !== undefined) {
    if (FITS_A_HEADER.test(token)) return token;
    const remedy = "Use only ASCII letters, digits and punctuation.";
    throw new BridgeError("invalid-settings", '"token" holds a character that no header can carry', { remedy });
  }
  if (!existsSync(path)) generate(path);
  const stored = tokenFile.safeParse(readJson(path)).data;
  if (stored) return stored.token;
  // Not replaced unasked, since every client that has the old token would be locked out.
  const remedy = "Delete it to get a new token, or set ANYCURSOR_TOKEN.";
  throw new BridgeError("invalid-settings", `${path} is unreadable, damaged or from a later release`, { remedy });
}

/** A link appears whole and never replaces a file, so processes that start together agree on one token. */
function generate(path: string): void {
  const temporary = `${path}.${process.pid}.tmp`;
  const token = `anycursor-${randomBytes(24).toString("hex")}`;
  try {
    makePrivateFolder(dirname(path));
    writeFileSync(temporary, `${JSON.stringify({ version: 1, token })}\n`, { mode: OWNER_ONLY });
    linkSync(temporary, path);
  } catch (error) {
    const lostTheRace = errorCode(error) === "EEXIST" && existsSync(path);
    if (!lostTheRace) throw new BridgeError("state-unwritable", messageOf(error), { cause: error });
  } finally {
    removeIfPossible(temporary);
  }
}
