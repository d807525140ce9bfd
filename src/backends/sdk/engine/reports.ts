// The engine's side of the pipe to the host's process.
import { writeSync } from "node:fs";
import { errorCode } from "../../../system/files.ts";
import type { EngineReport } from "../protocol.ts";

const STDOUT = 1;
/** Nothing ever notifies this, so waiting on it is a synchronous sleep. */
const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4));
let pending: string[] = [];

/** Reports made in one turn of the event loop go out in one write. */
export function report(message: EngineReport): void {
  if (pending.push(`${JSON.stringify(message)}\n`) === 1) setImmediate(flushReports);
}

/** Blocks while the pipe is full, so that a suspended host holds up Cursor. `process.stdout` would buffer without limit. */
export function flushReports(): void {
  let rest = Buffer.from(pending.join(""));
  pending = [];
  while (rest.length > 0) {
    try {
      rest = rest.subarray(writeSync(STDOUT, rest));
    } catch (error) {
      // EAGAIN means that the pipe is full. Anything else means that the host is gone, and then the engine is stopping.
      if (errorCode(error) !== "EAGAIN") return;
      Atomics.wait(NEVER_NOTIFIED, 0, 0, 1);
    }
  }
}
