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
