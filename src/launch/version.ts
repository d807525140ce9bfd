// A client's version, remembered for as long as its program file stays the same. OpenCode 1 takes a second to tell it.
import { realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { readStored, type StoredFormat, writeStored } from "../state/files.ts";
import { attempt } from "../system/files.ts";
import { type Environment, findPaths } from "../system/paths.ts";
import { type Program, readVersion } from "../system/programs.ts";

const LARGER_THAN_A_SCRIPT = 1_000_000;

const FORMAT: StoredFormat<{ stamp: string; release: string }> = {
  version: 1,
  parse: ({ stamp, release }) =>
    typeof stamp === "string" && typeof release === "string" ? { stamp, release } : undefined,
};

export async function versionOf(name: string, program: Program, env: Environment): Promise<string | undefined> {
  const path = join(findPaths(env).launches, `${name}-version.json`);
  const stamp = stampOf(name, program);
  const known = readStored(path, FORMAT).value;
  if (stamp && known?.stamp === stamp) return known.release;
  const release = await readVersion(program, env);
  if (stamp && release) attempt(() => writeStored(path, FORMAT, { stamp, release }));
  return release;
}

/** Undefined for a wrapper script or a version manager's shim, which stays the same when the program behind it changes. */
function stampOf(name: string, { command }: Program): string | undefined {
  return attempt(() => {
    const file = realpathSync(command);
    const { size, ctimeMs } = statSync(file);
    return basename(file).startsWith(name) && size > LARGER_THAN_A_SCRIPT ? `${file} ${size} ${ctimeMs}` : undefined;
  });
}
