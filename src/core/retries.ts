import type { ErrorCode } from "../contract/errors.ts";
import { Inbox } from "./inbox.ts";

/** Pauses before each retry. They are brief: a host has its own longer back-off, and shows it to the user. */
const PAUSES_MS: Partial<Record<ErrorCode, number[]>> = {
  "connection-lost": [200, 800],
  "service-failed": [200],
  "engine-stopped": [0],
  "cli-stopped": [0],
  // Cursor is reported to reject a valid key after a quarter of an hour's idleness. The SDK then signs in afresh.
  "key-rejected": [0],
};

/** Failures that an old agent's saved state can cause, and that a new agent would then not meet. */
const MAY_BE_STALE_STATE = new Set<ErrorCode>(["agent-lost", "request-rejected", "service-failed", "cli-stopped"]);

export function mayBeStaleState(code: ErrorCode): boolean {
  return MAY_BE_STALE_STATE.has(code);
}

/** One step's allowance of retries. Only for failures before any output, since a retry would repeat it. */
export class Retries {
  /** Counted by code: a machine that wakes up meets a dead connection and then an expired sign-in. */
  readonly #used = new Map<ErrorCode, number>();

  /** Resolves with whether to try again, after the pause that this calls for. */
  async allow(code: ErrorCode, signal: AbortSignal): Promise<boolean> {
    const used = this.#used.get(code) ?? 0;
    const pause = PAUSES_MS[code]?.[used];
    if (pause === undefined) return false;
    this.#used.set(code, used + 1);
    if (pause > 0 && !signal.aborted) await new Inbox().wait(signal, pause);
    return true;
  }
}
