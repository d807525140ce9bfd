import { Cursor } from "@cursor/sdk";
import type { Command, EngineEvent } from "../protocol.ts";
import { carryOut } from "./account-task.ts";
import { Agents } from "./agents.ts";
import { EngineRun } from "./engine-run.ts";
import { toFailure } from "./failure.ts";
import { report } from "./reports.ts";

/** Carries out the host's commands. */
export class Engine {
  readonly #agents: Agents;
  readonly #runs = new Map<number, EngineRun>();

  constructor({ http1, scratch }: { http1: boolean; scratch: string }) {
    if (http1) Cursor.configure({ local: { useHttp1ForAgent: true } });
    this.#agents = new Agents(scratch);
  }

  handle(command: Command): void {
    if (command.type === "ping") return report({ type: "pong" });
    if (command.type === "warm-up") return this.#agents.warmUp(command.apiKey);
    const id = command.job;
    const emit = (event: EngineEvent): void => report({ type: "event", job: id, event });
    switch (command.type) {
      case "start": {
        const run = new EngineRun(this.#agents, command.request, emit);
        this.#runs.set(id, run);
        void run.done.then(() => this.#runs.delete(id));
        return;
      }
      case "account":
        return void carryOut(command.task, (url) => emit({ type: "login-url", url })).then(
          (value) => emit({ type: "result", value }),
          (error: unknown) => emit({ type: "failed", failure: toFailure(error) }),
        );
      case "answer":
        return this.#runs.get(id)?.answer(command.callId, command.result);
      case "steer":
        return this.#runs.get(id)?.steer(command.text);
      case "cancel":
        return this.#runs.get(id)?.cancel();
    }
  }

  async cancelAll(): Promise<void> {
    const runs = [...this.#runs.values()];
    for (const run of runs) run.cancel();
    await Promise.all(runs.map((run) => run.done));
  }
}
