import { BridgeError, toBridgeError } from "../../core/errors.ts";
import type { Backend, Run, RunEvent, RunRequest } from "../../core/ports.ts";
import type { Redactor } from "../../system/redact.ts";
import { EngineClient } from "./engine-client.ts";
import type { EngineOptions } from "./engine-process.ts";

const NO_RUN: Run = { answer: () => {}, steer: () => {}, cancel: () => Promise.resolve() };

/** Runs Cursor's SDK in an engine process, which starts on first use and again whenever it has been retired. */
export class SdkBackend implements Backend {
  readonly #options: EngineOptions;
  readonly #redactor: Redactor;
  /** At most one of them takes new runs. The others are finishing theirs. */
  readonly #engines = new Set<EngineClient>();
  #closed = false;

  constructor(options: EngineOptions, redactor: Redactor) {
    this.#options = options;
    this.#redactor = redactor;
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    try {
      if (this.#closed) throw new BridgeError("closed");
      // The SDK would put such a key in a header, and report the failure as a network fault that quotes the key.
      if (/[^!-~]/.test(request.apiKey ?? ""))
        throw new BridgeError("key-rejected", "it holds a space or an odd character");
      return ([...this.#engines].find((engine) => !engine.isRetired) ?? this.#startEngine()).start(request, listener);
    } catch (error) {
      listener({ type: "failed", error: toBridgeError(error) });
      return NO_RUN;
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#engines].map((engine) => engine.close()));
  }

  #startEngine(): EngineClient {
    const engine: EngineClient = new EngineClient(this.#options, this.#redactor, () => this.#engines.delete(engine));
    this.#engines.add(engine);
    return engine;
  }
}
