// Finds the user's own programs on PATH, without a shell, and asks them for their version.
import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { attempt } from "./files.ts";
import type { Environment } from "./paths.ts";

/** What to spawn, and the arguments that go before any others. */
export interface Program {
  command: string;
  args: string[];
}

const VERSION_LIMIT_MS = 20_000;
/** The last line of the `.cmd` file that npm or pnpm writes: a path beside that file, and then all the arguments. */
const SHIM_TARGET = /"%~?dp0%?\\([^"]+)"\s+%\*/;

export function findProgram(name: string, env: Environment, platform = process.platform): Program | undefined {
  for (const path of foldersOnPath(env).map((folder) => join(folder, name))) {
    const program = platform === "win32" ? (executable(`${path}.exe`) ?? behindShim(`${path}.cmd`)) : executable(path);
    if (program) return program;
  }
  return undefined;
}

/** Such as "2.2.5". Undefined if the program fails or names none. It can take a second or two. */
export async function readVersion({ command, args }: Program, env: Environment): Promise<string | undefined> {
  // A host's start waits for this file, and runs no program.
  const { runChild } = await import("./child.ts");
  const signal = AbortSignal.timeout(VERSION_LIMIT_MS);
  const { code, stdout, stderr } = await runChild(command, [...args, "--version"], { env, signal });
  return code === 0 ? /\d{1,9}\.\d{1,9}\.\d{1,9}/.exec(stdout.toString() || stderr)?.[0] : undefined;
}

/** A relative entry is left out, since it would let a project supply the program. */
export function foldersOnPath(env: Environment): string[] {
  return (env.PATH ?? env.Path ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
}

export function executable(path: string): Program | undefined {
  return attempt(() => {
    // Most paths that are tried do not exist, and an exception for each would slow a host's start.
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
    accessSync(path, constants.X_OK);
    return { command: path, args: [] };
  });
}

/** Windows runs a `.cmd` file only through a shell, which would interpret the arguments. So its target is run instead. */
function behindShim(path: string): Program | undefined {
  const target = SHIM_TARGET.exec(attempt(() => readFileSync(path, "utf8")) ?? "")?.[1];
  if (!target) return undefined;
  const file = join(dirname(path), ...target.split("\\"));
  return /\.exe$/i.test(file) ? executable(file) : { command: process.execPath, args: [file] };
}

/** One word for a POSIX shell, whatever characters it holds. */
export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
