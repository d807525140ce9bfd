import { BridgeError, type ErrorCode, toBridgeError } from "../../core/errors.ts";
import type { Backend, Run, RunEvent, RunRequest } from "../../core/ports.ts";
import { type Redactor, withoutControlCodes } from "../../system/redact.ts";
import { classifyFailure } from "./classify-failure.ts";
import { type EngineOptions, EngineProcess } from "./engine-process.ts";
import type { EngineEvent } from "./protocol.ts";

const IDLE_EXIT_MS = 30 * 60 * 1000;
/** A cancel takes milliseconds. An engine that takes this long is stuck. */
const CANCEL_LIMIT_MS = 10_000;
const MAX_DETAIL_LENGTH = 600;

interface OpenRun {
  listener: (event: RunEvent) => void;
  unanswered: number;
  /** Set once the run is being cancelled. */
  cancelTimer?: NodeJS.Timeout;
  over: PromiseWithResolvers<void>;
}

/** Runs Cursor's SDK in an engine process, which starts on first use and again after it has stopped. */
export class SdkBackend implements Backend {
  readonly #options: EngineOptions;
  readonly #redactor: Redactor;
  readonly #runs = new Map<number, OpenRun>();
  #engine?: EngineProcess;
  #idleTimer?: NodeJS.Timeout;
  #lastRun = 0;
  #closed = false;

  constructor(options: EngineOptions, redactor: Redactor) {
    this.#options = options;
    this.#redactor = redactor;
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    const id = ++this.#lastRun;
    const run: OpenRun = { listener, unanswered: 0, over: Promise.withResolvers() };
    this.#runs.set(id, run);
    try {
      if (this.#closed) throw new BridgeError("closed");
      this.#engine ??= this.#startEngine();
      this.#engine.send({ type: "start", run: id, request });
      this.#reviewLifetime();
    } catch (error) {
      this.#end(id, { type: "failed", error: toBridgeError(error) });
    }
    const engine = (): EngineProcess | undefined => (this.#runs.has(id) ? this.#engine : undefined);
    return {
      steer: (text) => engine()?.send({ type: "steer", run: id, text }),
      answer: (callId, result) => {
        engine()?.send({ type: "answer", run: id, callId, result });
        run.unanswered--;
        this.#reviewLifetime();
      },
      cancel: () => {
        if (engine() && !run.cancelTimer) {
          engine()?.send({ type: "cancel", run: id });
          run.cancelTimer = setTimeout(() => engine()?.kill("it stopped responding"), CANCEL_LIMIT_MS);
        }
        return run.over.promise;
      },
    };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#stopEngine();
    this.#failAll("closed");
  }

  #startEngine(): EngineProcess {
    const engine: EngineProcess = new EngineProcess(this.#options, {
      event: (id, event) => {
        if (this.#engine === engine) this.#receive(id, event);
      },
      exit: (cause) => {
        if (this.#engine !== engine) return;
        this.#engine = undefined;
        this.#failAll("engine-stopped", cause);
      },
    });
    return engine;
  }

  async #stopEngine(): Promise<void> {
    const engine = this.#engine;
    this.#engine = undefined;
    clearTimeout(this.#idleTimer);
    await engine?.stop();
  }

  #receive(id: number, event: EngineEvent): void {
    const run = this.#runs.get(id);
    if (event.type === "cancelled") this.#end(id);
    else if (event.type === "finished") this.#end(id, event);
    else if (event.type === "failed") {
      const { code, detail } = classifyFailure(event.failure);
      this.#end(id, this.#failed(code, detail));
    } else if (run && !run.cancelTimer) {
      if (event.type === "call" && run.unanswered++ === 0) this.#reviewLifetime();
      run.listener(event);
    }
  }

  #failed(code: ErrorCode, detail = ""): RunEvent {
    const safe = this.#redactor.redact(withoutControlCodes(detail)).replace(/\s+/g, " ").slice(0, MAX_DETAIL_LENGTH);
    return { type: "failed", error: new BridgeError(code, safe) };
  }

  #failAll(code: ErrorCode, detail?: string): void {
    for (const id of this.#runs.keys()) this.#end(id, this.#failed(code, detail));
  }

  #end(id: number, event?: RunEvent): void {
    const run = this.#runs.get(id);
    if (!run) return;
    this.#runs.delete(id);
    clearTimeout(run.cancelTimer);
    if (event && !run.cancelTimer) run.listener(event);
    run.over.resolve();
    this.#reviewLifetime();
  }

  /** Only a run that Cursor is working on keeps the host alive; a parked one does not. An unused engine is stopped. */
  #reviewLifetime(): void {
    this.#engine?.keepHostAlive([...this.#runs.values()].some((run) => run.unanswered <= 0));
    clearTimeout(this.#idleTimer);
    if (this.#engine && this.#runs.size === 0) {
      this.#idleTimer = setTimeout(() => void this.#stopEngine(), IDLE_EXIT_MS).unref();
    }
  }
}
