import { BridgeError, type ErrorCode } from "../../core/errors.ts";
import type { Run, RunEvent, RunRequest } from "../../core/ports.ts";
import { type Redactor, withoutControlCodes } from "../../system/redact.ts";
import { classifyFailure } from "./classify-failure.ts";
import { type EngineOptions, EngineProcess } from "./engine-process.ts";
import type { Command, EngineEvent } from "./protocol.ts";

const IDLE_EXIT_MS = 30 * 60 * 1000;
const MAX_DETAIL_LENGTH = 600;

interface OpenRun {
  listener: (event: RunEvent) => void;
  unanswered: number;
  isCancelled: boolean;
  over: PromiseWithResolvers<void>;
}

/** The runs of one engine process, as the core sees them. */
export class EngineClient {
  /** A retired engine takes no new runs, and stops with its last one. */
  isRetired = false;
  readonly #process: EngineProcess;
  readonly #redactor: Redactor;
  readonly #runs = new Map<number, OpenRun>();
  #idleTimer?: NodeJS.Timeout;
  #lastRun = 0;
  #isClosing = false;

  constructor(options: EngineOptions, redactor: Redactor, onExit: () => void) {
    this.#redactor = redactor;
    this.#process = new EngineProcess(options, {
      event: (id, event) => this.#receive(id, event),
      exit: (cause) => {
        this.isRetired = true;
        onExit();
        const failure = this.#isClosing ? this.#failed("closed") : this.#failed("engine-stopped", cause);
        for (const id of this.#runs.keys()) this.#end(id, failure);
        clearTimeout(this.#idleTimer);
      },
    });
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    const id = ++this.#lastRun;
    const run: OpenRun = { listener, unanswered: 0, isCancelled: false, over: Promise.withResolvers() };
    this.#process.send({ type: "start", run: id, request });
    this.#runs.set(id, run);
    this.#reviewLifetime();
    const send = (command: Command): void => {
      if (!this.#runs.has(id)) return;
      this.#process.send(command);
      this.#reviewLifetime();
    };
    return {
      steer: (text) => send({ type: "steer", run: id, text }),
      answer: (callId, result) => {
        run.unanswered--;
        send({ type: "answer", run: id, callId, result });
      },
      cancel: () => {
        run.isCancelled = true;
        send({ type: "cancel", run: id });
        return run.over.promise;
      },
    };
  }

  close(): Promise<void> {
    this.isRetired = true;
    this.#isClosing = true;
    return this.#process.stop();
  }

  #receive(id: number, event: EngineEvent): void {
    const run = this.#runs.get(id);
    if (event.type === "cancelled") this.#end(id, this.#failed("closed"));
    else if (event.type === "finished") this.#end(id, event);
    else if (event.type === "failed") {
      const { code, detail } = classifyFailure(event.failure);
      // The SDK shares connections and pending requests between runs, so later ones would wait on the same dead end.
      if (code === "stalled") this.isRetired = true;
      this.#end(id, this.#failed(code, detail));
    } else if (run && !run.isCancelled) {
      if (event.type === "call" && run.unanswered++ === 0) this.#reviewLifetime();
      run.listener(event);
    }
  }

  #failed(code: ErrorCode, detail = ""): RunEvent {
    const safe = this.#redactor.redact(withoutControlCodes(detail)).replace(/\s+/g, " ").slice(0, MAX_DETAIL_LENGTH);
    return { type: "failed", error: new BridgeError(code, safe) };
  }

  #end(id: number, event: RunEvent): void {
    const run = this.#runs.get(id);
    if (!run) return;
    this.#runs.delete(id);
    if (!run.isCancelled) run.listener(event);
    run.over.resolve();
    this.#reviewLifetime();
  }

  #reviewLifetime(): void {
    this.#process.setAwaited([...this.#runs.values()].some((run) => run.isCancelled || run.unanswered <= 0));
    clearTimeout(this.#idleTimer);
    if (this.#runs.size > 0) return;
    if (this.isRetired) void this.close();
    else this.#idleTimer = setTimeout(() => void this.close(), IDLE_EXIT_MS).unref();
  }
}
