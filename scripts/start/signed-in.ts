import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Cursor } from "@cursor/sdk";
import { PATH_WITH_RIPGREP, prepareOpenCode } from "../../test/support/opencode-home.ts";

const userFolder = (variable: string, fallback: string): string => process.env[variable] || join(homedir(), fallback);

function openCodeHasKey(): boolean {
  try {
    const file = join(userFolder("XDG_DATA_HOME", ".local/share"), "opencode", "auth.json");
    return "cursor" in JSON.parse(readFileSync(file, "utf8"));
  } catch {
    return false;
  }
}

export async function isSignedIn(): Promise<boolean> {
  return (
    Boolean(process.env.CURSOR_API_KEY?.trim()) ||
    openCodeHasKey() ||
    (await Cursor.auth.status()).status === "logged-in"
  );
}

/**
 * The user's own environment and sign-in, with a config folder and a session database made for the occasion. Other
 * programs' settings are linked into that folder, so that git, anycursor and the rest still find theirs.
 */
export function signedInEnvironment(home: string, config: object): NodeJS.ProcessEnv {
  const switches = prepareOpenCode(home, config);
  const [theirs, ours] = [userFolder("XDG_CONFIG_HOME", ".config"), join(home, ".config")];
  for (const name of existsSync(theirs) ? readdirSync(theirs) : []) {
    if (name !== "opencode") symlinkSync(join(theirs, name), join(ours, name), "junction");
  }
  const { OPENCODE_CONFIG: _file, OPENCODE_CONFIG_DIR: _folder, ...env } = process.env;
  return {
    ...env,
    ...switches,
    PATH: PATH_WITH_RIPGREP,
    XDG_CONFIG_HOME: ours,
    OPENCODE_DB: join(home, "sessions.db"),
  };
}
