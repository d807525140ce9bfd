import { BridgeError } from "../contract/errors.ts";
import type { RunEvent } from "../contract/ports.ts";

/** Room for about 400,000 deltas, which is more than any model writes in one reply. */
const MAX_MEGABYTES = 32;
const BYTES_PER_EVENT = 80;

/** The events of a run that the host has not read yet. Cursor cannot be slowed down, so they need a limit. */
export class Backlog {
  #events: RunEvent[] = [];
  #next = 0;
  #bytes = 0;
  #wake?: () => void;

  /** The error that is to end the run, once the limit is passed. */
  get overflow(): BridgeError | undefined {
    if (this.#bytes <= MAX_MEGABYTES * 1e6) return undefined;
    const detail = `anycursor closed it, since over ${MAX_MEGABYTES} MB of the reply had not been read`;
    return new BridgeError("connection-lost", detail, { remedy: "Send it again, and read the reply as it comes." });
  }

  push(event: RunEvent): void {
    this.#bytes += sizeOf(event);
    this.#events.push(event);
    this.#wake?.();
  }

  take(): RunEvent | undefined {
    const event = this.#events[this.#next++];
    if (this.#next >= this.#events.length) {
      this.#events = [];
      this.#next = 0;
    }
    if (event) this.#bytes -= sizeOf(event);
    return event;
  }

  /** Resolves with true on a push or an abort, and with false once the time is up. */
  wait(signal: AbortSignal, timeoutMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (woken: boolean): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        this.#wake = undefined;
        resolve(woken);
      };
      const wake = (): void => finish(true);
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs, false);
      signal.addEventListener("abort", wake);
      this.#wake = wake;
    });
  }
}

/** Calls cannot pile up, since Cursor waits for their results. */
function sizeOf(event: RunEvent): number {
  if (event.type === "card") return JSON.stringify(event.card).length;
  return BYTES_PER_EVENT + ("delta" in event ? event.delta.length : 0);
}
