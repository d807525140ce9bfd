import { BridgeError } from "../contract/errors.ts";
import type { Mode } from "../delegation/contract.ts";
import { delegate } from "../delegation/delegate.ts";
import { describeOutcome } from "../delegation/describe.ts";
import { INTERRUPTED, print, printJson } from "./output.ts";
import { readPrompt } from "./piped-input.ts";
import { stopSignal } from "./stop-signal.ts";
import { withBridge } from "./with-bridge.ts";

export interface DelegateOptions {
  model?: string;
  mode?: Mode;
  isolate?: boolean;
  handle?: string;
  cwd: string;
  json?: boolean;
}

const EXIT_CODES = { completed: 0, failed: 1, cancelled: INTERRUPTED };

export async function delegateTask(argument: string, { cwd, json, ...options }: DelegateOptions): Promise<void> {
  const task = await readPrompt(argument, "task", 'anycursor delegate "Fix the failing test"');
  // From a script's unset variable. Taken for no handle, it would start a task in the project itself.
  if (options.handle?.trim() === "") {
    throw new BridgeError("invalid-request", "--handle is empty", { remedy: "Give a handle, or leave the flag out." });
  }

  const stop = new AbortController();
  void stopSignal().then(() => stop.abort());
  // The patch is still to be saved when the terminal has gone.
  process.stderr.on("error", () => {});
  const progress = (line: string): void => void process.stderr.write(`${line}\n`);

  await withBridge(async (bridge) => {
    const front = { env: process.env, folder: cwd, signal: stop.signal, step: bridge.step.bind(bridge), progress };
    const outcome = await delegate({ task, ...options }, front);
    if (json) printJson(outcome);
    if (outcome.status !== "completed") progress(describeOutcome(outcome));
    else if (!json) print(describeOutcome(outcome));
    process.exitCode ??= EXIT_CODES[outcome.status];
  });
}
