// How other processes reach a running task: two files in its folder. Unlike signals, they work alike on every system,
// and for a task that shares a host's process with others.
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { attempt, OWNER_ONLY } from "../system/files.ts";

export const POLL_MS = 100;

export class Mailbox {
  readonly #progress: string;
  readonly #cancel: string;

  constructor(home: string) {
    this.#progress = join(home, "progress.log");
    this.#cancel = join(home, "cancel");
  }

  addProgress(line: string): void {
    attempt(() => appendFileSync(this.#progress, `${line}\n`, { mode: OWNER_ONLY }));
  }

  readProgress(): string[] {
    return (attempt(() => readFileSync(this.#progress, "utf8")) ?? "").split("\n").slice(0, -1);
  }

  requestCancel(): void {
    writeFileSync(this.#cancel, "", { mode: OWNER_ONLY });
  }

  /** Returns a function that ends the watch. */
  onCancelRequest(cancel: () => void): () => void {
    const timer = setInterval(() => existsSync(this.#cancel) && cancel(), POLL_MS);
    return () => clearInterval(timer);
  }

  clear(): void {
    for (const file of [this.#progress, this.#cancel]) attempt(() => rmSync(file, { force: true }));
  }
}
