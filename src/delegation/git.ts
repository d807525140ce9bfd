import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { inheritable } from "../system/child.ts";
import type { Environment } from "../system/paths.ts";

/** Nothing of the user's is to be started, written or asked, and what git writes for us is owner-only. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.splitIndex=false",
  "core.safecrlf=false",
  // A copy lies deeper than its project, and Git for Windows stops at 260 characters.
  "core.longpaths=true",
  "core.sharedRepository=0600",
].flatMap((setting) => ["-c", setting]);

interface Options {
  input?: string;
  /** An exit code other than 0 that is no failure. */
  tolerate?: number;
}

/** Resolves with the output, less its last line feed. Rejects with git's own words. */
export type Git = (args: string[], options?: Options) => Promise<string>;

export function gitIn(folder: string, inherited: Environment, variables: Environment = {}): Git {
  const env = inheritable(inherited);
  return async (args, { input, tolerate } = {}) => {
    const child = spawn("git", ["-C", folder, ...SETTINGS, ...args], {
      // Windows looks for a program in the working directory first, where a project could have put a git.exe.
      cwd: process.platform === "win32" ? dirname(process.execPath) : undefined,
      env: { ...env, ...variables },
      // Out of reach of Ctrl+C, after which the patch is still to be saved.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    child.stdin.on("error", () => {}).end(input);
    const [[code], output, complaint] = await Promise.all([
      once(child, "close"),
      readAll(child.stdout),
      readAll(child.stderr),
    ]);
    if (code === 0 || code === tolerate) return output.replace(/\n$/, "");
    throw new Error(`git: ${complaint.trim() || `exit code ${code}`}`);
  };
}

export function succeeds(command: Promise<unknown>): Promise<boolean> {
  return command.then(
    () => true,
    () => false,
  );
}
