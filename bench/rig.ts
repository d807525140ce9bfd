// What one figure, or one soak, runs in: a scratch folder, a stand-in for Cursor, and the processes started for it.
import { type ChildProcess, type ChildProcessWithoutNullStreams, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_ROOT, scratchEnvironment } from "../test/support/opencode-home.ts";
import type { Tally } from "./stand-in.ts";

export const DIST = join(PACKAGE_ROOT, "dist");
/** The stand-in tells a client which transport to use by its key. */
export const KEYS = { "HTTP/2": "made-up-key-http2", "HTTP/1.1": "made-up-key-http1" };

export type Env = Record<string, string>;

export class Rig {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "anycursor-bench-")));
  readonly #cleanUps: (() => unknown)[] = [];
  readonly standIn: ChildProcess;
  #url = "";
  #homes = 0;

  /** The stand-in has a process of its own, so that its work and memory count for neither side. */
  private constructor(script: string) {
    this.standIn = this.adopt(fork(join(import.meta.dirname, "stand-in.ts"), [script]));
  }

  /** `script` is the path of the module that plays the model. */
  static async use<Result>(script: string, work: (rig: Rig) => Promise<Result>): Promise<Result> {
    const rig = new Rig(script);
    try {
      rig.#url = await nextMessage(rig.standIn);
      return await work(rig);
    } finally {
      for (const cleanUp of rig.#cleanUps.reverse()) await cleanUp();
      rmSync(rig.root, { recursive: true, force: true, maxRetries: 10 });
    }
  }

  get url(): string {
    return this.#url;
  }

  /** The environment of a new, empty home. */
  home(cursorUrl = this.#url): Env & { HOME: string } {
    const HOME = join(this.root, `home-${++this.#homes}`);
    return { ...scratchEnvironment(HOME, cursorUrl), HOME, CURSOR_API_KEY: KEYS["HTTP/2"] };
  }

  spawn(command: string, args: string[], env: Env, cwd = this.root): ChildProcessWithoutNullStreams {
    return this.adopt(spawn(command, args, { cwd, env: { ...env, PWD: cwd } }));
  }

  adopt<Child extends ChildProcess>(child: Child): Child {
    this.defer(() => stop(child));
    return child;
  }

  defer(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  tally(): Promise<Tally> {
    this.standIn.send("tally");
    return nextMessage(this.standIn);
  }
}

export async function stop(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, "exit");
}

export function nextMessage<Message>(child: ChildProcess): Promise<Message> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error(`${child.spawnargs.join(" ")} exited`));
    child.once("exit", fail).once("message", (message) => {
      child.off("exit", fail);
      resolve(message as Message);
    });
  });
}

/** Resolves with the first match in what the process prints. */
export function printed(child: ChildProcessWithoutNullStreams, pattern: RegExp): Promise<string> {
  return new Promise((resolve, reject) => {
    let output = "";
    const read = (chunk: Buffer): void => {
      const match = pattern.exec((output += chunk.toString()));
      if (match) resolve(match[0]);
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    child.once("close", () => reject(new Error(`${child.spawnargs.join(" ")} never printed ${pattern}:\n${output}`)));
  });
}
