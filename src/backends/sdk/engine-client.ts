import { BridgeError, type ErrorCode } from "../../contract/errors.ts";
import type { Run, RunEvent, RunRequest } from "../../contract/ports.ts";
import type { Redactor } from "../../system/redact.ts";
import { toDetail } from "../shared/wording.ts";
import { classifyFailure } from "./classify-failure.ts";
import { type EngineOptions, EngineProcess } from "./engine-process.ts";
import type { AccountTask, Command, EngineEvent } from "./protocol.ts";

const IDLE_EXIT_MS = 30 * 60 * 1000;
const LAST_EVENTS = new Set<EngineEvent["type"]>(["finished", "failed", "cancelled", "result"]);

type JobEvent = RunEvent | Extract<EngineEvent, { type: "login-url" | "result" | "steer-heard" }>;

/** A run, or an account task. */
interface Job {
  listener: (event: JobEvent) => void;
  /** False for a parked run, and for a task in the background. */
  isAwaited: () => boolean;
  over: PromiseWithResolvers<void>;
}

export interface TaskOptions {
  background?: boolean;
  onLoginUrl?: (url: string) => void;
}

/** The work of one engine process, as the rest of the host's process sees it. */
export class EngineClient {
  /** A retired engine takes no new work, and stops when it has none left. */
  isRetired = false;
  readonly #process: EngineProcess;
  readonly #redactor: Redactor;
  readonly #jobs = new Map<number, Job>();
  #idleTimer?: NodeJS.Timeout;
  #lastJob = 0;
  #hasRun = false;
  #isClosing = false;

  constructor(options: EngineOptions, redactor: Redactor, onExit: () => void) {
    this.#redactor = redactor;
    this.#process = new EngineProcess(options, {
      event: (id, event) => this.#deliver(id, this.#translate(event), LAST_EVENTS.has(event.type)),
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
    /** A steer can cross the run's end in the pipe. */
    const unheard: string[] = [];
    this.#hasRun = true;
    const over = this.#open(
      { type: "start", job: id, request },
      () => isCancelled || unanswered <= 0,
      (event) => {
        if (isCancelled || event.type === "login-url" || event.type === "result") return;
        if (event.type === "steer-heard") return void unheard.shift();
        if (event.type === "finished") event.untakenSteers.push(...unheard);
        if (event.type === "call" && unanswered++ === 0) this.#reviewLifetime();
        listener(event);
      },
    );
    const send = (command: Command): void => {
      if (!this.#jobs.has(id)) return;
      this.#process.send(command);
      this.#reviewLifetime();
    };
    return {
      steer: (text) => {
        unheard.push(text);
        send({ type: "steer", job: id, text });
      },
      answer: (callId, result) => {
        unanswered--;
        send({ type: "answer", job: id, callId, result });
      },
      cancel: () => {
        isCancelled = true;
        send({ type: "cancel", job: id });
        return over;
      },
    };
  }

  warmUp(apiKey: string | undefined): void {
    if (!this.#hasRun) this.#process.send({ type: "warm-up", apiKey });
    this.#reviewLifetime();
  }

  ask(task: AccountTask, { background = false, onLoginUrl }: TaskOptions): Promise<unknown> {
    return new Promise((resolve, reject) => {
      void this.#open(
        { type: "account", job: ++this.#lastJob, task },
        () => !background,
        (event) => {
          if (event.type === "login-url") onLoginUrl?.(event.url);
          if (event.type === "result") resolve(event.value);
          if (event.type === "failed") reject(event.error);
        },
      );
    });
  }

  close(): Promise<void> {
    this.isRetired = true;
    this.#isClosing = true;
    // One that never had a run has nothing to save, and may still be half a second from having loaded the SDK.
    return this.#process.stop({ atOnce: !this.#hasRun });
  }

  /** Resolves when the job is over. */
  #open(command: Command & { job: number }, isAwaited: Job["isAwaited"], listener: Job["listener"]): Promise<void> {
    const over = Promise.withResolvers<void>();
    this.#process.send(command);
    this.#jobs.set(command.job, { listener, isAwaited, over });
    this.#reviewLifetime();
    return over.promise;
  }

  #translate(event: EngineEvent): JobEvent {
    // A run that we cancelled ourselves no longer listens, so this is heard only when the engine shuts down.
    if (event.type === "cancelled") return this.#failed("closed");
    if (event.type !== "failed") return event;
    const { code, detail } = classifyFailure(event.failure);
    // The SDK shares connections and pending requests between runs, so later ones would wait on the same dead end.
    if (code === "stalled") this.isRetired = true;
    return this.#failed(code, detail);
  }

  #failed(code: ErrorCode, detail = ""): RunEvent {
    return { type: "failed", error: new BridgeError(code, toDetail(detail, this.#redactor)) };
  }

  #deliver(id: number, event: JobEvent, isLast: boolean): void {
    const job = this.#jobs.get(id);
    if (isLast) this.#jobs.delete(id);
    job?.listener(event);
    if (!isLast) return;
    job?.over.resolve();
    this.#reviewLifetime();
  }

  #reviewLifetime(): void {
    this.#process.setAwaited([...this.#jobs.values()].some((job) => job.isAwaited()));
    clearTimeout(this.#idleTimer);
    if (this.#jobs.size > 0) return;
    if (this.isRetired) void this.close();
    else this.#idleTimer = setTimeout(() => void this.close(), IDLE_EXIT_MS).unref();
  }
}
