// Runs a program in a pseudo-terminal and keeps what it writes.
import { EventEmitter, once } from "node:events";
import { type IPty, spawn } from "@lydell/node-pty";
import xterm from "@xterm/headless";
import type { Expectation } from "../scenes/scene.ts";

export interface Launch {
  program: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

export class Recorder {
  ansi = "";
  exitCode?: number;
  readonly #child: IPty;
  /** Tells when to press the next key, and answers the program's questions to its terminal. */
  readonly #terminal: xterm.Terminal;
  readonly #changes = new EventEmitter<{ change: [] }>();
  #parsed = 0;

  constructor({ program, args, cwd, env }: Launch, size: { cols: number; rows: number }) {
    const name = "xterm-256color";
    this.#terminal = new xterm.Terminal({ ...size, scrollback: 0, allowProposedApi: true });
    this.#child = spawn(program, args, { ...size, name, cwd, env: { ...env, PWD: cwd, COLORTERM: "truecolor" } });
    this.#terminal.onData((answer) => this.type(answer));
    this.#child.onData((data) => {
      this.ansi += data;
      this.#terminal.write(data, () => {
        this.#parsed += data.length;
        this.#changes.emit("change");
      });
    });
    this.#child.onExit(({ exitCode, signal }) => {
      // After the last of its output has been read, so that a step can expect the screen that a program leaves behind.
      this.#terminal.write("", () => {
        this.exitCode = signal ? 128 + signal : exitCode;
        this.#changes.emit("change");
      });
    });
  }

  type(keys: string): void {
    if (this.exitCode === undefined) this.#child.write(keys);
  }

  /** The length of the stream once a whole frame is as expected. Undefined if the program or the wait ends first. */
  async waitFor({ shows, hides = [] }: Expectation, signal: AbortSignal): Promise<number | undefined> {
    let mark: number | undefined;
    await this.#until(() => {
      const screen = this.screen();
      const isThere = (pattern: RegExp): boolean => pattern.test(screen);
      const isWhole = !this.#terminal.modes.synchronizedOutputMode;
      if (isWhole && shows.every(isThere) && !hides.some(isThere)) mark = this.#parsed;
      return mark !== undefined || this.exitCode !== undefined;
    }, signal);
    return mark;
  }

  waitForExit(signal: AbortSignal): Promise<void> {
    return this.#until(() => this.exitCode !== undefined, signal);
  }

  async stop(signal = "SIGKILL"): Promise<void> {
    // Windows has no signals, and node-pty throws if it is given one there.
    if (this.exitCode === undefined) this.#child.kill(process.platform === "win32" ? undefined : signal);
    await this.waitForExit(AbortSignal.timeout(10_000));
  }

  async #until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    while (!holds() && !signal.aborted) await once(this.#changes, "change", { signal }).catch(() => {});
  }

  screen(): string {
    const { active } = this.#terminal.buffer;
    const line = (row: number): string => active.getLine(row)?.translateToString(true).trimEnd() ?? "";
    return Array.from({ length: active.length }, (_, row) => line(row)).join("\n");
  }
}
