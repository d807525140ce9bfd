import { BridgeError } from "../contract/errors.ts";
import { Inbox } from "./inbox.ts";
import type { RunEvent } from "../contract/ports.ts";

/** Room for about 400,000 deltas, which is more than any model writes in one reply. */
const MAX_MEGABYTES = 32;
const BYTES_PER_EVENT = 80;

/** The events of a run that the host has not read yet. Cursor cannot be slowed down, so they need a limit. */
export class Backlog extends Inbox<RunEvent> {
  #bytes = 0;

  /** The error that is to end the run, once the limit is passed. */
  get overflow(): BridgeError | undefined {
    if (this.#bytes <= MAX_MEGABYTES * 1e6) return undefined;
    const detail = `anycursor closed it, since over ${MAX_MEGABYTES} MB of the reply had not been read`;
    return new BridgeError("connection-lost", detail, { remedy: "Send it again, and read the reply as it comes." });
  }

  override push(event: RunEvent): void {
    this.#bytes += sizeOf(event);
    super.push(event);
  }

  override take(): RunEvent | undefined {
    const event = super.take();
    if (event) this.#bytes -= sizeOf(event);
    return event;
  }
}

/** Calls cannot pile up, since Cursor waits for their results. */
function sizeOf(event: RunEvent): number {
  if (event.type === "card") return JSON.stringify(event.card).length;
  return BYTES_PER_EVENT + ("delta" in event ? event.delta.length : 0);
}
