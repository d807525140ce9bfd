import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type RunResult, runChild } from "../../system/child.ts";
import type { Environment } from "../../system/paths.ts";
import { decodePath, encodePath } from "./disk.ts";

/** Git is to start nothing of the user's, and to trust nothing but the files themselves. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.untrackedCache=false",
  "core.safecrlf=false",
  "core.trustctime=true",
  "core.checkStat=default",
  // A copy lies deeper than its project, and Git for Windows stops at 260 characters.
  "core.longpaths=true",
].flatMap((setting) => ["-c", setting]);

/** These say where git and its configuration are. Its other variables would change what our commands mean. */
const HARMLESS_VARIABLE = /^GIT_(CONFIG_|EXEC_PATH$|CEILING_DIRECTORIES$|DISCOVERY_ACROSS_FILESYSTEM$|ATTR_NOSYSTEM$)/i;

/** No command writes to the user's repository, fetches a partial clone's missing files, or asks for a password. */
const READ_ONLY = { GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1", GIT_TERMINAL_PROMPT: "0" };

/** What running git takes, apart from a folder. */
export interface GitContext {
  env: Environment;
  signal?: AbortSignal;
}

export class Git {
  readonly #folder: string;
  readonly #context: GitContext;
  readonly #variables: Environment;

  constructor(folder: string, context: GitContext, variables: Environment = {}) {
    this.#folder = folder;
    this.#context = context;
    this.#variables = variables;
  }

  /** For a repository of ours. Left to search, git would go on to a repository above it if this one is damaged. */
  static ofCopy(folder: string, context: GitContext): Git {
    return new Git(folder, context, { GIT_DIR: join(folder, ".git"), GIT_WORK_TREE: folder });
  }

  /** Rejects only on an abort. */
  async run(args: string[], input?: string | Buffer): Promise<RunResult> {
    const { env, signal } = this.#context;
    const inherited = Object.entries(env).filter(([name]) => !/^GIT_/i.test(name) || HARMLESS_VARIABLE.test(name));
    const result = await runChild("git", ["-C", this.#folder, ...SETTINGS, ...args], {
      // Windows looks for a program in the working directory first, where a project could have put a git.exe.
      cwd: process.platform === "win32" ? dirname(process.execPath) : undefined,
      env: Object.fromEntries(inherited),
      extraEnv: { ...READ_ONLY, ...this.#variables },
      input,
      signal,
    });
    signal?.throwIfAborted();
    return result;
  }

  /** Rejects with git's own words. */
  async bytes(args: string[], input?: string | Buffer): Promise<Buffer> {
    const result = await this.run(args, input);
    if (result.code === 0) return result.stdout;
    throw new Error(describeGitFailure(result));
  }

  /** The output, less its last line feed. */
  async text(args: string[], input?: string | Buffer): Promise<string> {
    return toText(await this.bytes(args, input));
  }

  /** For a question that git answers with a failure where the answer is "none". */
  async textIfAny(args: string[]): Promise<string | undefined> {
    const { code, stdout } = await this.run(args);
    return code === 0 ? toText(stdout) : undefined;
  }

  /** The entries of a command that was given `-z`. */
  async list(args: string[]): Promise<string[]> {
    return splitList(await this.bytes(args));
  }
}

export function describeGitFailure({ stderr, status }: Pick<RunResult, "stderr" | "status">): string {
  return `git: ${stderr.trim() || status}`;
}

function toText(output: Buffer): string {
  return output.toString().replace(/\n$/, "");
}

export function splitList(output: Buffer): string[] {
  return decodePath(output).split("\0").slice(0, -1);
}

export function joinList(paths: string[]): Buffer {
  return encodePath(paths.map((path) => `${path}\0`).join(""));
}

/** All that git needs of a repository. `git init` would take a process, and the user's templates and defaults. */
export function makeGitFolder(path: string, head = "ref: refs/heads/main"): void {
  for (const name of ["objects/info", "refs/heads"]) mkdirSync(join(path, name), { recursive: true });
  writeFileSync(join(path, "HEAD"), `${head}\n`);
}
