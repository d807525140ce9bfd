import { copyFileSync, existsSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Cursor } from "@cursor/sdk";
import { readStoredKey } from "../../src/hosts/opencode/stored-key.ts";
import { PATH_WITH_RIPGREP, prepareOpenCode } from "../../test/support/opencode-home.ts";

export async function isSignedIn(): Promise<boolean> {
  return (
    Boolean(process.env.CURSOR_API_KEY?.trim()) ||
    readStoredKey(process.env) !== undefined ||
    (await Cursor.auth.status()).status === "logged-in"
  );
}

/**
 * The user's own environment and sign-in, with a config folder and a session database made for the occasion. Other
 * programs' settings are linked into that folder, so that git, anycursor and the rest still find theirs.
 */
export function signedInEnvironment(home: string, config: object): NodeJS.ProcessEnv {
  const switches = prepareOpenCode(home, config);
  const [theirs, ours] = [process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), join(home, ".config")];
  for (const name of existsSync(theirs) ? readdirSync(theirs) : []) {
    if (name === "opencode") continue;
    const [from, to] = [join(theirs, name), join(ours, name)];
    // On Windows a junction can lead only to a folder, and a link to a file needs privileges.
    if (process.platform === "win32" && statSync(from, { throwIfNoEntry: false })?.isFile()) copyFileSync(from, to);
    else symlinkSync(from, to, "junction");
  }
  const { OPENCODE_CONFIG: _file, OPENCODE_CONFIG_DIR: _folder, ...env } = process.env;
  return {
    ...env,
    ...switches,
    // OpenCode 2 keeps keys in its database, and the new one is empty.
    CURSOR_API_KEY: readStoredKey(process.env) ?? env.CURSOR_API_KEY,
    PATH: PATH_WITH_RIPGREP,
    XDG_CONFIG_HOME: ours,
    OPENCODE_DB: join(home, "sessions.db"),
  };
}
