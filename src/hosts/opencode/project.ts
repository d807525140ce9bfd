import type { Bridge } from "../../bridge.ts";
import type { StepEvent, StepRequest } from "../../core/contract.ts";
import type { BridgeError } from "../../core/errors.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../system/settings.ts";

/** The bridge of one folder open in OpenCode. It is loaded on first use, so that OpenCode's start does not pay for it. */
export class Project {
  readonly notify: (message: string) => void;
  readonly #directory: string;
  #settings = DEFAULT_SETTINGS;
  #problem?: BridgeError;
  #bridge?: Promise<Bridge>;

  constructor(directory: string, notify: (message: string) => void) {
    this.#directory = directory;
    this.notify = notify;
  }

  /** With a `problem`, every step fails with it. */
  configure(settings: Settings, problem?: BridgeError): void {
    this.#settings = settings;
    this.#problem = problem;
  }

  async *step(request: StepRequest, signal: AbortSignal): AsyncGenerator<StepEvent> {
    if (this.#problem) yield { type: "failed", error: this.#problem };
    else yield* (await this.#open()).step({ ...request, workspace: this.#directory }, signal);
  }

  async release(sessionId: string): Promise<void> {
    await (await this.#bridge)?.release(sessionId);
  }

  /** The session may have been stored by an earlier process, so this opens the bridge if need be. */
  async forget(sessionId: string): Promise<void> {
    await (await this.#open()).forget(sessionId);
  }

  async close(): Promise<void> {
    await (await this.#bridge)?.close();
  }

  #open(): Promise<Bridge> {
    this.#bridge ??= import("../../bridge.ts").then(({ openBridge }) => openBridge(this.#settings, process.env));
    return this.#bridge;
  }
}
