import { Cursor } from "@cursor/sdk";
import type { AccountTask, EngineCommand, EngineEvent, EngineSettings } from "../protocol.ts";
import { runAccountTask } from "./account-task.ts";
import { Agents } from "./agents.ts";
import { EngineRun } from "./engine-run.ts";
import { toFailure } from "./failure.ts";
import { withFetching } from "./fetch-guard.ts";
import { report } from "./reports.ts";

type Emit = (event: EngineEvent) => void;

/** Carries out the host's commands. */
export class Engine {
  readonly #agents: Agents;
  readonly #teamId?: number;
  readonly #runs = new Map<number, EngineRun>();
  readonly #tasks = new Map<number, AbortController>();

  constructor({ http1, teamId }: EngineSettings, scratch: string) {
    if (http1) Cursor.configure({ local: { useHttp1ForAgent: true } });
    this.#teamId = teamId;
    this.#agents = new Agents(scratch, teamId);
  }

  handle(command: EngineCommand): void {
    if (command.type === "ping") return report({ type: "pong" });
    if (command.type === "warm-up") return this.#agents.warmUp(command.apiKey);
    const id = command.job;
    const emit: Emit = (event) => report({ type: "event", job: id, event });
    switch (command.type) {
      case "start": {
        const { request } = command;
        const run = withFetching(request.cursorTools !== undefined, () => new EngineRun(this.#agents, request, emit));
        this.#runs.set(id, run);
        void run.done.then(() => this.#runs.delete(id));
        return;
      }
      case "account":
        return void this.#runTask(id, command.task, emit);
      case "answer":
        return this.#runs.get(id)?.answer(command.callId, command.result);
      case "steer":
        return this.#runs.get(id)?.steer(command.text);
      case "cancel":
        this.#tasks.get(id)?.abort();
        return this.#runs.get(id)?.cancel();
    }
  }

  async cancelAll(): Promise<void> {
    const runs = [...this.#runs.values()];
    for (const run of runs) run.cancel();
    await Promise.all(runs.map((run) => run.done));
  }

  async #runTask(id: number, task: AccountTask, emit: Emit): Promise<void> {
    const abort = new AbortController();
    const onLoginUrl = (url: string): void => emit({ type: "login-url", url });
    this.#tasks.set(id, abort);
    try {
      const value = await runAccountTask(task, { teamId: this.#teamId, signal: abort.signal, onLoginUrl });
      emit({ type: "result", value });
    } catch (error) {
      emit(abort.signal.aborted ? { type: "cancelled" } : { type: "failed", failure: toFailure(error) });
    } finally {
      this.#tasks.delete(id);
    }
  }
}
