import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BridgeError, messageOf } from "../../contract/errors.ts";
import type { Log } from "../../contract/ports.ts";
import { inheritable, keepHostAlive } from "../../system/child.ts";
import { attempt, makePrivateFolder, removeIfPossible } from "../../system/files.ts";
import type { Environment, Paths } from "../../system/paths.ts";
import { onLines } from "../shared/lines.ts";
import { prepareWorkspace } from "../shared/workspace.ts";
import { type Command, type EngineEvent, HTTP1_FLAG, type Report } from "./protocol.ts";

export interface EngineOptions {
  env: Environment;
  paths: Paths;
  http1: boolean;
  log: Log;
}

interface EngineListener {
  event(job: number, event: EngineEvent): void;
  exit(cause: string): void;
}

const ENGINE = fileURLToPath(new URL("./engine/main.js", import.meta.url));
const EXIT_GRACE_MS = 3000;
const CHECK_EVERY_MS = 5000;
const MAX_SILENT_CHECKS = 5;

/** The child process that the SDK runs in, where its stray exceptions, log lines and descriptors cannot hurt the host. */
export class EngineProcess {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited = Promise.withResolvers<void>();
  #lastWords = "";
  #stopping = false;
  #watchdog?: NodeJS.Timeout;
  #silentChecks = 0;

  constructor({ env, paths, http1, log }: EngineOptions, listener: EngineListener) {
    const scratch = join(paths.scratch, `${process.pid}-${randomUUID()}`);
    try {
      prepareWorkspace(paths.workspace);
    } catch (error) {
      throw new BridgeError("state-unwritable", messageOf(error), { cause: error });
    }
    attempt(() => makePrivateFolder(scratch));
    this.#child = spawn(process.execPath, [ENGINE, ...(http1 ? [HTTP1_FLAG] : [])], {
      cwd: paths.workspace,
      // BUN_BE_BUN makes a host that was compiled with Bun, as OpenCode is, act as the plain runtime.
      env: { ...inheritable(env), PWD: paths.workspace, CURSOR_DATA_DIR: scratch, BUN_BE_BUN: "1" },
      windowsHide: true,
    });
    this.#keepHostAlive(false);
    log("info", "engine started", { engine: this.#child.pid });

    this.#listen(listener, log);
    let over = false;
    const onExit = (status: string): void => {
      if (over) return;
      over = true;
      log(this.#stopping ? "info" : "warn", "engine stopped", { engine: this.#child.pid, status });
      this.#stopping = true;
      clearInterval(this.#watchdog);
      removeIfPossible(scratch);
      listener.exit(this.#lastWords || status);
      this.#exited.resolve();
    };
    this.#child.on("error", (error) => onExit(error.message));
    this.#child.on("close", (code, signal) => onExit(signal ? `killed by ${signal}` : `exit code ${code}`));
  }

  send(command: Command): void {
    this.#child.stdin.write(`${JSON.stringify(command)}\n`);
  }

  /** Only while someone waits for it does the engine keep the host's process alive, and is it watched for a freeze. */
  setAwaited(awaited: boolean): void {
    if (this.#stopping || awaited === (this.#watchdog !== undefined)) return;
    this.#keepHostAlive(awaited);
    clearInterval(this.#watchdog);
    this.#silentChecks = 0;
    this.#watchdog = awaited ? setInterval(() => this.#check(), CHECK_EVERY_MS).unref() : undefined;
  }

  /** The engine takes the end of its input as the order to cancel its runs and exit. */
  async stop({ atOnce }: { atOnce: boolean }): Promise<void> {
    this.#stopping = true;
    this.#keepHostAlive(true);
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), atOnce ? 0 : EXIT_GRACE_MS);
    await this.#exited.promise;
    clearTimeout(timer);
  }

  /** Counts checks, not time, so that a laptop's sleep is not taken for silence. */
  #check(): void {
    if (++this.#silentChecks <= MAX_SILENT_CHECKS) return this.send({ type: "ping" });
    this.#lastWords = "it stopped responding";
    this.#child.kill("SIGKILL");
  }

  #keepHostAlive(wanted: boolean): void {
    const { stdin, stdout, stderr } = this.#child;
    keepHostAlive([this.#child, stdin, stdout, stderr], wanted);
  }

  #listen(listener: EngineListener, log: Log): void {
    // A write to an engine that has died fails here; its exit is reported by "close".
    this.#child.stdin.on("error", () => {});
    onLines(this.#child.stderr, (line) => log("debug", line, { from: "engine" }));
    onLines(this.#child.stdout, (line) => {
      this.#silentChecks = 0;
      const report = attempt(() => JSON.parse(line) as Report | null);
      if (report?.type === "event") listener.event(report.job, report.event);
      else if (report?.type === "log") log(report.level, report.message, { from: "engine" });
      else if (report?.type === "fatal") this.#lastWords = report.message;
      else if (report?.type !== "pong") log("debug", line, { from: "engine" });
    });
  }
}
