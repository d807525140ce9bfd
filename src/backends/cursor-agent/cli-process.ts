import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { BridgeError } from "../../contract/errors.ts";
import type { Log } from "../../contract/ports.ts";
import { inheritable, keepHostAlive } from "../../system/child.ts";
import { findCli } from "./find-cli.ts";
import type { Environment, Paths } from "../../system/paths.ts";
import type { Redactor } from "../../system/redact.ts";
import { admitKey } from "../shared/key.ts";
import { onLines } from "../shared/lines.ts";
import { stopTree } from "./process-tree.ts";

export interface CliOptions {
  env: Environment;
  paths: Paths;
  log: Log;
  redactor: Redactor;
  http1: boolean;
  cliPath?: string;
}

interface Launch {
  args: string[];
  cwd: string;
  env?: Environment;
  apiKey?: string;
  input?: string;
  /** Leaves it in our process group, so that Ctrl+C reaches it and a browser that it opens outlives it. */
  attached?: boolean;
  onLine: (line: string, stream: "stdout" | "stderr") => void;
}

export interface Exit {
  /** Null if it was killed or never started. */
  code: number | null;
  status: string;
  neverStarted?: boolean;
}

const EXIT_GRACE_MS = 1000;

/** One process of Cursor's CLI, with whatever it starts. */
export class CliProcess {
  /** Resolves once all of its output has been read. */
  readonly exited: Promise<Exit>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #isAttached: boolean;
  #hasExited = false;

  constructor(options: CliOptions, { args, cwd, env, apiKey, input = "", attached = false, onLine }: Launch) {
    const program = findCli(options.cliPath, options.env);
    if (!program) throw notFound(options.cliPath);
    admitKey(apiKey, options.redactor);
    // The host's BUN_BE_BUN is not for the programs that the CLI starts.
    const own = { PWD: cwd, NO_COLOR: "1", BUN_BE_BUN: undefined, CURSOR_API_KEY: apiKey };
    const child = spawn(program.command, [...program.args, ...args], {
      cwd,
      env: { ...inheritable(options.env), ...own, ...env },
      detached: !attached && process.platform !== "win32",
      windowsHide: true,
    });
    this.#child = child;
    this.#isAttached = attached;
    options.log("info", "cli started", { cli: child.pid, args });

    // A CLI that exits without reading its input says why by its output and its exit code.
    child.stdin.on("error", () => {}).end(input);
    for (const stream of ["stdout", "stderr"] as const) onLines(child[stream], (line) => onLine(line, stream));
    this.exited = new Promise((resolve) => {
      child.on("error", (error) => resolve({ code: null, status: error.message, neverStarted: true }));
      child.on("close", (code, signal) =>
        resolve({ code, status: signal ? `killed by ${signal}` : `exit code ${code}` }),
      );
    });
    child.on("exit", () => this.#sweep());
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  keepHostAlive(wanted: boolean): void {
    const { stdin, stdout, stderr } = this.#child;
    keepHostAlive([this.#child, stdin, stdout, stderr], wanted);
  }

  /** `gently` leaves it a moment to save its chat. Otherwise it gets no chance to take another step. */
  async stop({ gently = false } = {}): Promise<void> {
    this.keepHostAlive(true);
    this.#signal(gently ? "SIGTERM" : "SIGKILL");
    const timer = setTimeout(() => this.#signal("SIGKILL"), EXIT_GRACE_MS);
    await this.exited;
    clearTimeout(timer);
  }

  #signal(signal: "SIGTERM" | "SIGKILL"): void {
    if (this.pid === undefined || this.#hasExited) return;
    if (this.#isAttached) this.#child.kill(signal);
    else stopTree(this.pid, signal);
  }

  /** What it started may outlive it, and hold its pipes open even from outside its group. */
  #sweep(): void {
    if (process.platform !== "win32") this.#signal("SIGKILL");
    this.#hasExited = true;
    const { stdin, stdout, stderr } = this.#child;
    const hangUp = (): void => [stdin, stdout, stderr].forEach((pipe) => pipe.destroy());
    // By way of setImmediate, so that a host that was busy meanwhile still reads what is in the pipes.
    const timer = setTimeout(() => setImmediate(hangUp), EXIT_GRACE_MS).unref();
    void this.exited.then(() => clearTimeout(timer));
  }
}

function notFound(cliPath: string | undefined): BridgeError {
  const detail = cliPath ? `there is no program at ${cliPath}` : "cursor-agent is not on PATH";
  const remedy = `${cliPath ? "Correct" : "Install it from cursor.com/cli, or set"} \`cliPath\`. To use the SDK instead, run \`anycursor login\` with \`backend\` set to \`auto\`.`;
  return new BridgeError("cli-unusable", detail, { remedy });
}
