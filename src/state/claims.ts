import { readFileSync, renameSync, statSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { digestOf } from "../contract/records.ts";
import { attempt, namesIn } from "../system/files.ts";
import { isRunning, startTimeOf } from "../system/process-tree.ts";

export interface LockState {
  path: string;
  /** `abandoned` if the process that holds it has died. */
  state: "free" | "held" | "abandoned";
}

const CLAIMED_NAME = /^(\w+)\.(?:(\d+)(?:-(\w+))?\.)?json$/;

let ownName: string | undefined;

/**
 * A file that one process at a time may use. It is `<name>.json` while free, and `<name>.<pid>-<birth>.json` while held.
 * Of several processes only one can rename it, also when they take over from a holder that has died.
 */
export class ClaimableFile {
  /** Where it is while this process holds it. */
  readonly heldPath: string;
  readonly #folder: string;
  readonly #name: string;

  constructor(folder: string, name: string) {
    ownName ??= [process.pid, birthOf(process.pid)].filter(Boolean).join("-");
    this.heldPath = join(folder, `${name}.${ownName}.json`);
    this.#folder = folder;
    this.#name = name;
  }

  find(): LockState | undefined {
    for (const entry of namesIn(this.#folder)) {
      const [, name, pid, birth] = CLAIMED_NAME.exec(entry) ?? [];
      if (name !== this.#name) continue;
      const path = join(this.#folder, entry);
      if (!pid) return { path, state: "free" };
      return { path, state: path === this.heldPath || isHolder(Number(pid), birth, path) ? "held" : "abandoned" };
    }
    return undefined;
  }

  /** False if another process has it, or was quicker. */
  claim({ path, state }: LockState): boolean {
    return state !== "held" && move(path, this.heldPath);
  }

  release(): void {
    move(this.heldPath, join(this.#folder, `${this.#name}.json`));
  }
}

/** A process id is used again, at once in a restarted container. So the process must also be the one that made the claim. */
function isHolder(pid: number, birth: string | undefined, path: string): boolean {
  if (pid === process.pid || !isRunning(pid)) return false;
  const actual = birthOf(pid);
  if (birth && actual) return birth === actual;
  // The claim is the first release's, or the system has no /proc. Then only a restart of the machine can be told.
  const claimedAt = attempt(() => statSync(path).ctimeMs) ?? Date.now();
  return claimedAt > Date.now() - uptime() * 1000;
}

/** A digest of when a process started, which no change of the clock affects. Undefined where there is no /proc. */
function birthOf(pid: number): string | undefined {
  const ticks = startTimeOf(pid);
  if (ticks === undefined) return undefined;
  const boot = attempt(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  return digestOf(`${boot} ${ticks}`).slice(0, 8);
}

function move(from: string, to: string): boolean {
  const moved = attempt(() => {
    renameSync(from, to);
    return true;
  });
  return moved ?? false;
}
