import { INTERRUPTED } from "./output.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** After the first signal the handlers are gone, so a second one ends the process at once. */
export function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    const stop = (signal: string): void => {
      for (const name of STOP_SIGNALS) process.off(name, stop);
      resolve(signal);
    };
    for (const name of STOP_SIGNALS) process.on(name, stop);
  });
}

/** Aborts on Ctrl+C, and sets the exit code that says so. */
export function abortOnInterrupt(): AbortController {
  const stop = new AbortController();
  process.once("SIGINT", () => {
    process.exitCode = INTERRUPTED;
    stop.abort();
  });
  return stop;
}
