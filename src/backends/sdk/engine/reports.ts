import type { Report } from "../protocol.ts";

let pending: string[] = [];

// The host is gone, and the end of stdin will stop the engine.
process.stdout.on("error", () => {});

/** Reports made in one turn of the event loop go out in one write. */
export function report(message: Report): void {
  if (pending.push(`${JSON.stringify(message)}\n`) === 1) setImmediate(flushReports);
}

export function flushReports(done?: () => void): void {
  const text = pending.join("");
  pending = [];
  process.stdout.write(text, done);
}
