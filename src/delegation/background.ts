// Hands a turn to a process of its own, which outlives the terminal or the host. worker.ts is that process.
import { join, parse } from "node:path";
import type { Readable } from "node:stream";
import { BridgeError, type ErrorCode } from "../contract/errors.ts";
import { startDetached } from "../system/child.ts";
import { parseJson } from "../system/files.ts";
import { PACKAGE_FOLDER } from "../system/installation.ts";
import type { Caller, TaskJob } from "./contract.ts";

const WORKER = join(PACKAGE_FOLDER, "dist", "delegation", "worker.js");

/** A new turn, or the handle of a cloud task whose run nobody follows. */
export type Work = { job: TaskJob } | { resume: string };

/** It goes to the worker's stdin, since it holds a key. */
export type Assignment = Work & Pick<Caller, "client" | "session" | "settings" | "apiKey">;

/** The worker's only output, once it holds the task or has failed to. */
export type Receipt = { handle: string } | { error: { code: ErrorCode; detail?: string; remedy: string } };

/** Resolves with the task's handle as soon as the worker holds the task. */
export async function startWorker(work: Work, { env, client, session, settings, apiKey }: Caller): Promise<string> {
  const { child, exited } = startDetached(process.execPath, [WORKER], {
    // Not the caller's folder, which the process would keep from being removed or unmounted.
    cwd: parse(process.execPath).root,
    // BUN_BE_BUN makes a host that was compiled with Bun, as OpenCode is, act as the plain runtime.
    env: { ...env, BUN_BE_BUN: "1" },
    stdio: ["pipe", "pipe", "ignore"],
  });
  if (!child?.stdin || !child.stdout)
    throw new BridgeError("bug", `its process did not start (${(await exited).status})`);
  const assignment: Assignment = { ...work, client, session, settings, apiKey };
  child.stdin.on("error", () => {}).end(JSON.stringify(assignment));
  const receipt = parseJson(await readLine(child.stdout)) as Receipt | undefined;
  if (!receipt) throw new BridgeError("bug", "the process of a background task stopped at its start");
  if ("handle" in receipt) return receipt.handle;
  const { code, detail, remedy } = receipt.error;
  throw new BridgeError(code, detail, { remedy });
}

/** Leaving the loop closes the pipe, so that it keeps neither process waiting for the other. */
async function readLine(stream: Readable): Promise<string> {
  let text = "";
  for await (const piece of stream.setEncoding("utf8")) {
    text += piece;
    if (text.includes("\n")) break;
  }
  return text;
}
