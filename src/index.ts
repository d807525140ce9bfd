import { openBridge } from "./bridge.ts";
import type { Bridge } from "./public-bridge.ts";
import { loadSettings, type Settings } from "./system/settings.ts";

export type { Bridge } from "./public-bridge.ts";
export type { Message, StepEvent, StepRequest, Tool, Usage } from "./contract/step.ts";
export type { BridgeError, ErrorCode } from "./contract/errors.ts";
export type { StepResult } from "./contract/fold.ts";

export interface BridgeOptions {
  /** Defaults to `CURSOR_API_KEY`, else the login of Cursor's SDK or CLI. */
  apiKey?: string;
  /** These override the settings file, and `ANYCURSOR_*` variables override them. */
  settings?: Partial<Settings>;
  /** Read instead of `process.env`, and inherited by child processes. */
  env?: Record<string, string | undefined>;
}

/** Starts nothing until the first step. Throws a `BridgeError` if the settings are not valid. */
export function createBridge({ apiKey, settings = {}, env = process.env }: BridgeOptions = {}): Bridge {
  const layers = [{ source: "createBridge", values: settings }];
  const bridge = openBridge(loadSettings(env, layers), env, { apiKey, layers, client: "library", isLibrary: true });
  // Listed one by one, so that nothing which our own hosts use becomes public by accident.
  return {
    step: (request, signal) => bridge.step(request, signal),
    complete: (request, signal) => bridge.complete(request, signal),
    warmUp: (key) => bridge.warmUp(key),
    models: () => bridge.models(),
    release: (sessionId) => bridge.release(sessionId),
    forget: (sessionId) => bridge.forget(sessionId),
    close: () => bridge.close(),
  };
}
