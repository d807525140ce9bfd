import type { OutputEvent, ToolMessage } from "./contract.ts";
import type { BridgeError } from "./errors.ts";
import { Inbox } from "./inbox.ts";
import type { ParkedRun } from "./plan.ts";
import type { AgentAddress, Backend, Prompt, ResolvedRequest, Run, RunEvent } from "./ports.ts";
import type { Reply } from "./reply.ts";
import { ToolBatch } from "./tool-batch.ts";

export type Outcome =
  | { type: "parked" | "aborted" }
  | { type: "finished"; untakenSteers: string[] }
  | { type: "failed"; error: BridgeError };

export interface RunContext {
  backend: Backend;
  /** Ids of the models that have been seen to announce how many calls they make. */
  countingModels: Set<string>;
}

const COMPACTED = "Cursor summarised the earlier conversation to free up context.";

/** A backend run, read one step at a time. What arrives between steps is kept and opens the next one. */
export class LiveRun {
  readonly #run: Run;
  readonly #request: Omit<ResolvedRequest, "messages">;
  readonly #countingModels: Set<string>;
  readonly #isThrowAway: boolean;
  readonly #inbox = new Inbox<RunEvent>();
  /** The backend's ids of the unanswered calls, by the ids that the host knows. */
  readonly #openCalls = new Map<string, string>();
  #batch = new ToolBatch();
  #alive = true;
  #tookResults = false;

  constructor(
    { backend, countingModels }: RunContext,
    { model, tools = [], instructions, workspace, apiKey }: ResolvedRequest,
    prompt: Prompt,
    agent?: AgentAddress & { hasHistory: boolean },
  ) {
    this.#request = { model, tools, instructions };
    this.#countingModels = countingModels;
    this.#isThrowAway = !agent;
    this.#run = backend.start({ agent, prompt, model, tools, instructions, workspace, apiKey }, (event) => {
      if (event.type === "finished" || event.type === "failed") this.#alive = false;
      if (event.type === "calls-listed") countingModels.add(model.id);
      this.#inbox.push(event);
    });
  }

  standingToward({ model, tools = [], instructions }: ResolvedRequest): ParkedRun {
    const given = new Set(this.#request.tools?.map((tool) => tool.name));
    const lacksTool = tools.some((tool) => !given.has(tool.name));
    return {
      alive: this.#alive,
      tookResults: this.#tookResults,
      sameModel: JSON.stringify(model) === JSON.stringify(this.#request.model),
      sameToolsAndInstructions:
        instructions === this.#request.instructions && !lacksTool && tools.length === given.size,
      lacksTool,
    };
  }

  /** The steer goes first, so that Cursor has it when the results let the model go on. */
  unpark(results: ToolMessage[], steer: string): void {
    this.#tookResults = true;
    if (steer) this.#run.steer(steer);
    for (const { callId, content, isError = false } of results) {
      const id = this.#openCalls.get(callId);
      this.#openCalls.delete(callId);
      if (id !== undefined) this.#run.answer(id, { content, isError });
    }
  }

  cancel(): Promise<void> {
    this.#alive = false;
    return this.#run.cancel();
  }

  async *read(reply: Reply, signal: AbortSignal): AsyncGenerator<OutputEvent, Outcome> {
    while (!signal.aborted) {
      const event = this.#inbox.take();
      if (event?.type === "finished" || event?.type === "failed") {
        // The host may already be running a call, and would run it again after a failure. The next step catches up.
        return reply.hasCalls ? { type: "parked" } : event;
      }
      const name = this.#batch.nextName;
      const output = event ? this.#apply(event, reply) : name === undefined ? undefined : reply.announce(name);
      if (output) yield output;
      else if (!event && !(await this.#awaitMore(reply, signal))) return { type: "parked" };
    }
    return { type: "aborted" };
  }

  async #awaitMore(reply: Reply, signal: AbortSignal): Promise<boolean> {
    if (!reply.hasCalls) return this.#inbox.wait(signal);
    if (this.#batch.isComplete) return false;
    return this.#inbox.wait(signal, this.#batch.patienceMs(this.#countingModels.has(this.#request.model.id)));
  }

  #apply(event: Exclude<RunEvent, { type: "finished" | "failed" }>, reply: Reply): OutputEvent | undefined {
    switch (event.type) {
      case "text":
      case "thinking":
        return event.delta ? reply.delta(event.type, event.delta) : undefined;
      case "call": {
        this.#batch.add(event);
        const call = reply.call(event.name, event.input);
        this.#openCalls.set(call.id, event.id);
        return call;
      }
      case "compacted":
        // A throw-away agent's context is not the conversation's, so the notice would be false.
        return this.#isThrowAway ? undefined : { type: "activity", kind: "compaction", text: COMPACTED };
      case "warning":
        return this.#isThrowAway ? undefined : { type: "activity", kind: "warning", text: event.text };
      case "run-totalled":
        reply.addTotal(event.usage);
        break;
      case "call-named":
        this.#batch.name(event.id, event.name);
        break;
      case "call-elsewhere":
        this.#batch.add();
        break;
      case "calls-listed":
        this.#batch.list(event.count);
        break;
      case "model-call-ended":
        this.#batch = new ToolBatch();
        reply.addUsage(event.usage);
        break;
    }
    return undefined;
  }
}
