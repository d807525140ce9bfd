import { BridgeError, type ErrorCode } from "../../contract/errors.ts";
import type { Run, RunEvent, RunRequest } from "../../contract/ports.ts";
import type { Redactor } from "../../system/redact.ts";
import { classifyFailure, toDetail } from "../shared/classify.ts";
import { remedyForRejectedKey } from "../shared/key.ts";
import { type EngineOptions, EngineProcess, type SpawnedEngine } from "./engine-process.ts";
import type { AccountTask, EngineCommand, EngineEvent, EngineFailure } from "./protocol.ts";

const IDLE_EXIT_MS = 30 * 60 * 1000;
const LAST_EVENTS = new Set<EngineEvent["type"]>(["finished", "failed", "cancelled", "result"]);

type JobEvent = RunEvent | Extract<EngineEvent, { type: "login-url" | "result" | "steer-received" }>;

/** A run, or an account task. */
interface EngineJob {
  listener: (event: JobEvent) => void;
  /** Whether someone waits for it. Nobody does for a parked run, or for a task in the background. */
  isAwaited: () => boolean;
  keyRemedy?: string;
  ended: PromiseWithResolvers<void>;
}

export interface TaskOptions {
  background?: boolean;
  signal?: AbortSignal;
  onLoginUrl?: (url: string) => void;
}

/** Gives jobs to one engine process, routes its events back to them, and stops it when it is no longer needed. */
export class EngineClient {
  /** A retired engine takes no new work, and stops when it has none left. */
  isRetired = false;
  readonly #process: EngineProcess;
  readonly #redactor: Redactor;
  readonly #options: EngineOptions;
  readonly #jobs = new Map<number, EngineJob>();
  #idleTimer?: NodeJS.Timeout;
  #lastJob = 0;
  #hasRun = false;
  #isClosing = false;

  constructor(spawned: SpawnedEngine, options: EngineOptions, redactor: Redactor, onExit: () => void) {
    this.#redactor = redactor;
    this.#options = options;
    this.#process = new EngineProcess(spawned, options.log, {
      event: (id, event) => this.#deliver(id, this.#translate(event, this.#jobs.get(id)), LAST_EVENTS.has(event.type)),
      exit: (cause) => {
        this.isRetired = true;
        onExit();
        const failure = this.#isClosing ? this.#failed("closed") : this.#failed("engine-stopped", cause);
        for (const id of this.#jobs.keys()) this.#deliver(id, failure, true);
        clearTimeout(this.#idleTimer);
      },
    });
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    const id = ++this.#lastJob;
    let unanswered = 0;
    let isCancelled = false;
    /** Steers that the engine has not acknowledged. One that crosses the run's end in the pipe was never taken. */
    const unacknowledged: string[] = [];
    // The SDK checks the model and only then builds its executor. In a new engine, this makes the two overlap.
    if (request.apiKey && !request.cursorTools) this.warmUp(request.apiKey);
    this.#hasRun = true;
    const ended = this.#open(
      { type: "start", job: id, request },
      () => isCancelled || unanswered <= 0,
      (event) => {
        if (isCancelled || event.type === "login-url" || event.type === "result") return;
        if (event.type === "steer-received") return void unacknowledged.shift();
        if (event.type === "finished") event.untakenSteers.push(...unacknowledged);
        if (event.type === "call" && unanswered++ === 0) this.#reviewLifetime();
        listener(event);
      },
    );
    const send = (command: EngineCommand): void => {
      if (!this.#jobs.has(id)) return;
      this.#process.send(command);
      this.#reviewLifetime();
    };
    return {
      steer: (text) => {
        unacknowledged.push(text);
        send({ type: "steer", job: id, text });
      },
      answer: (callId, result) => {
        unanswered--;
        send({ type: "answer", job: id, callId, result });
      },
      cancel: () => {
        isCancelled = true;
        send({ type: "cancel", job: id });
        return ended;
      },
    };
  }

  warmUp(apiKey: string | undefined): void {
    if (!this.#hasRun) this.#process.send({ type: "warm-up", apiKey });
    this.#reviewLifetime();
  }

  async ask(task: AccountTask, { background = false, signal, onLoginUrl }: TaskOptions): Promise<unknown> {
    const id = ++this.#lastJob;
    const { promise: answer, resolve, reject } = Promise.withResolvers<unknown>();
    const abort = (): void => {
      reject(signal?.reason);
      // The engine may be waiting for a request that cannot be stopped, so the job ends here without it.
      this.#process.send({ type: "cancel", job: id });
      this.#deliver(id, this.#failed("closed"), true);
    };
    void this.#open(
      { type: "account", job: id, task },
      () => !background,
      (event) => {
        if (event.type === "login-url") onLoginUrl?.(event.url);
        if (event.type === "result") resolve(event.value);
        if (event.type === "failed") reject(event.error);
      },
    );
    signal?.addEventListener("abort", abort);
    return answer.finally(() => signal?.removeEventListener("abort", abort));
  }

  close(): Promise<void> {
    this.isRetired = true;
    this.#isClosing = true;
    // An engine that never had a run has nothing to save, and may need another half second just to load the SDK.
    return this.#process.stop({ atOnce: !this.#hasRun });
  }

  /** Resolves when the job is over. */
  #open(
    command: EngineCommand & { job: number },
    isAwaited: EngineJob["isAwaited"],
    listener: EngineJob["listener"],
  ): Promise<void> {
    const ended = Promise.withResolvers<void>();
    this.#process.send(command);
    this.#jobs.set(command.job, { listener, isAwaited, ended, keyRemedy: this.#keyRemedyFor(command) });
    this.#reviewLifetime();
    return ended.promise;
  }

  /** Someone who is signing in has only just typed the key, and need not be told where it came from. */
  #keyRemedyFor(command: EngineCommand): string | undefined {
    if (command.type === "start") return remedyForRejectedKey(command.request.apiKey, this.#options.env);
    if (command.type !== "account" || command.task.kind === "key-login") return undefined;
    return remedyForRejectedKey("apiKey" in command.task ? command.task.apiKey : undefined, this.#options.env);
  }

  #translate(event: EngineEvent, job?: EngineJob): JobEvent {
    // A run that we cancelled ourselves no longer listens, so this reaches a listener only when the engine shuts down.
    if (event.type === "cancelled") return this.#failed("closed");
    if (event.type !== "failed") return event;
    const error = this.#classify(event.failure, job?.keyRemedy);
    const { code } = error;
    const { requestId, stack } = event.failure;
    if (code === "bug") this.#options.log("error", "engine fault", { code, requestId, stack });
    else if (requestId) this.#options.log("warn", "run failed", { code, requestId });
    // The SDK shares connections and pending requests between runs, so later ones would wait on the same dead end.
    if (code === "stalled") this.isRetired = true;
    return { type: "failed", error };
  }

  #classify(failure: EngineFailure, keyRemedy?: string): BridgeError {
    const { message, known } = failure;
    if (known) return new BridgeError(known.code, toDetail(message, this.#redactor), { remedy: known.remedy });
    return classifyFailure(failure, { backend: "sdk", keyRemedy, redactor: this.#redactor });
  }

  #failed(code: ErrorCode, detail = ""): RunEvent {
    return { type: "failed", error: new BridgeError(code, toDetail(detail, this.#redactor)) };
  }

  #deliver(id: number, event: JobEvent, isLast: boolean): void {
    const job = this.#jobs.get(id);
    if (isLast) this.#jobs.delete(id);
    job?.listener(event);
    if (!isLast) return;
    job?.ended.resolve();
    this.#reviewLifetime();
  }

  /** Keeps the host alive only while a job is awaited, and stops an engine that is retired or has long been idle. */
  #reviewLifetime(): void {
    this.#process.setAwaited([...this.#jobs.values()].some((job) => job.isAwaited()));
    clearTimeout(this.#idleTimer);
    if (this.#jobs.size > 0) return;
    if (this.isRetired) void this.close();
    else this.#idleTimer = setTimeout(() => void this.close(), IDLE_EXIT_MS).unref();
  }
}
