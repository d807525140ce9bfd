import { renameSync } from "node:fs";
import { join } from "node:path";
import { attempt, isRunning, namesIn } from "../system/files.ts";

export interface Sighting {
  path: string;
  /** `abandoned` if the process that holds it has died. */
  state: "free" | "held" | "abandoned";
}

/**
 * A file that one process at a time may use. It is `<name>.json` while free, and `<name>.<pid>.json` while held. Of
 * several processes only one can rename it, also when they take over from a holder that has died.
 */
export class ClaimableFile {
  /** Where it is while this process holds it. */
  readonly heldPath: string;
  readonly #folder: string;
  readonly #name: string;

  constructor(folder: string, name: string) {
    this.heldPath = join(folder, `${name}.${process.pid}.json`);
    this.#folder = folder;
    this.#name = name;
  }

  find(): Sighting | undefined {
    for (const entry of namesIn(this.#folder)) {
      const [, name, holder] = /^(\w+)\.(?:(\d+)\.)?json$/.exec(entry) ?? [];
      if (name !== this.#name) continue;
      const state = !holder ? "free" : isRunning(Number(holder)) ? "held" : "abandoned";
      return { path: join(this.#folder, entry), state };
    }
    return undefined;
  }

  /** False if another process has it, or was quicker. */
  claim({ path, state }: Sighting): boolean {
    return state !== "held" && move(path, this.heldPath);
  }

  release(): void {
    move(this.heldPath, join(this.#folder, `${this.#name}.json`));
  }
}

function move(from: string, to: string): boolean {
  const moved = attempt(() => {
    renameSync(from, to);
    return true;
  });
  return moved ?? false;
}
