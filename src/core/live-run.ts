import { Backlog } from "./backlog.ts";
import { mayChangeThings, RunningCards } from "../contract/cards.ts";
import type { Message, OutputEvent, ToolMessage } from "../contract/step.ts";
import type { BridgeError } from "../contract/errors.ts";
import { firstPage, READ_MORE, readMore, withReadMore } from "./pages.ts";
import type { ParkedRun } from "./plan.ts";
import type { AgentAddress } from "../contract/records.ts";
import type { Backend, Prompt, ResolvedRequest, Run, RunEvent } from "../contract/ports.ts";
import type { Reply } from "./reply.ts";
import { ToolBatch } from "./tool-batch.ts";

export type Outcome =
  | { type: "parked" | "aborted" }
  | { type: "finished"; untakenSteers: string[] }
  | { type: "failed"; error: BridgeError };

type Ending = Extract<RunEvent, { type: "finished" | "failed" }>;

export interface RunContext {
  backend: Backend;
  /** Ids of the models that have been seen to announce how many calls they make. */
  countingModels: Set<string>;
}

const COMPACTED = "Cursor summarised the earlier conversation to free up context.";

/** A backend run, read one step at a time. What arrives between steps is kept and opens the next one. */
export class LiveRun {
  /** Known as soon as one of Cursor's own tools that may do so has started, whether or not that has been read. */
  hasChangedThings = false;
  readonly #run: Run;
  readonly #request: Omit<ResolvedRequest, "messages">;
  readonly #countingModels: Set<string>;
  readonly #isThrowAway: boolean;
  readonly #backlog = new Backlog();
  /** The backend's ids of the unanswered calls, by the ids that the host knows. */
  readonly #openCalls = new Map<string, string>();
  readonly #cards = new RunningCards();
  /** Messages that came when the run had already ended. */
  readonly #lateSteers: string[] = [];
  #batch = new ToolBatch();
  #state: "going" | "ended" | "cancelled" = "going";
  #isPaused = false;
  #tookResults = false;

  constructor(
    { backend, countingModels }: RunContext,
    { model, tools = [], instructions, workspace, native, pauseAtCards, apiKey }: ResolvedRequest,
    prompt: Prompt,
    agent?: AgentAddress & { hasHistory: boolean },
  ) {
    this.#request = { model, tools, instructions, native, pauseAtCards };
    this.#countingModels = countingModels;
    this.#isThrowAway = !agent;
    const request = { agent, prompt, model, tools: withReadMore(tools), instructions, workspace, native, apiKey };
    this.#run = backend.start(request, (event) => this.#receive(event));
  }

  standingToward({ model, tools = [], instructions, native }: ResolvedRequest): ParkedRun {
    const given = new Set(this.#request.tools?.map((tool) => tool.name));
    const lacksTool = tools.some((tool) => !given.has(tool.name));
    // Starting anew could make Cursor do its work twice, so such a run is read to its end, even if that is a failure.
    const mustBeRead = this.#state === "ended" && (this.#isPaused || this.hasChangedThings);
    return {
      alive: this.#state === "going" || mustBeRead,
      tookResults: this.#tookResults,
      sameModel: JSON.stringify([model, native]) === JSON.stringify([this.#request.model, this.#request.native]),
      sameToolsAndInstructions:
        instructions === this.#request.instructions && !lacksTool && tools.length === given.size,
      lacksTool,
    };
  }

  /** The steer goes first, so that Cursor has it when the results let the model go on. */
  unpark(results: ToolMessage[], steer: string, canSteer: boolean): void {
    this.#tookResults = true;
    if (steer && this.#state === "going") this.#run.steer(steer);
    else if (steer) this.#lateSteers.push(steer);
    for (const { callId, content, isError = false } of results) {
      const id = this.#openCalls.get(callId);
      this.#openCalls.delete(callId);
      // A backend that cannot steer adds the text to a result.
      if (id !== undefined) this.#run.answer(id, { content: firstPage(content, canSteer ? "" : steer), isError });
    }
  }

  cancel(): Promise<void> {
    this.#state = "cancelled";
    return this.#run.cancel();
  }

  /** `messages` is the host's history, from which further pages of large results are read. */
  async *read(reply: Reply, signal: AbortSignal, messages: Message[] = []): AsyncGenerator<OutputEvent, Outcome> {
    this.#isPaused = false;
    while (!signal.aborted) {
      const event = this.#backlog.take();
      if (event?.type === "finished" || event?.type === "failed") return yield* this.#conclude(event, reply);
      const name = this.#batch.nextName;
      const output = event
        ? this.#apply(event, reply, messages)
        : name === undefined
          ? undefined
          : reply.announce(name);
      if (output) yield output;
      else if (!event && !(await this.#awaitMore(reply, signal))) return { type: "parked" };
      const isFinishedCard = event?.type === "card" && event.card.state !== "running";
      if (isFinishedCard && this.#request.pauseAtCards && !reply.hasCalls && !signal.aborted) {
        this.#isPaused = reply.isPaused = true;
        return { type: "parked" };
      }
    }
    yield* this.#cards.interrupt("aborted");
    return { type: "aborted" };
  }

  #receive(event: RunEvent): void {
    const isEnding = event.type === "finished" || event.type === "failed";
    if (isEnding && this.#state === "going") this.#state = "ended";
    if (event.type === "card") this.hasChangedThings ||= mayChangeThings(event.card);
    if (event.type === "finished") this.hasChangedThings ||= event.lateCards?.some(mayChangeThings) ?? false;
    if (event.type === "calls-listed") this.#countingModels.add(this.#request.model.id);
    const error = this.#state === "going" && this.#backlog.overflow;
    this.#backlog.push(event);
    if (!error) return;
    void this.#run.cancel();
    this.#receive({ type: "failed", error });
  }

  /** For a cancelled run: the cards that came since its last step, and the ends of those still running. */
  *leftoverCards(): Generator<OutputEvent, void> {
    for (let event = this.#backlog.take(); event; event = this.#backlog.take()) {
      const shown = event.type === "card" && this.#cards.update(event.card);
      if (shown) yield shown;
    }
    yield* this.#cards.interrupt("aborted");
  }

  *#conclude(ending: Ending, reply: Reply): Generator<OutputEvent, Outcome> {
    const reason = ending.type === "failed" ? "run failed" : "missing completion";
    for (const event of this.#cards.interrupt(reason)) yield reply.show(event);
    if (reply.hasCalls) {
      // The host may already be running a call, and would run it again after a failure. So that waits for the next step.
      this.#backlog.push(ending);
      return { type: "parked" };
    }
    if (ending.type === "failed") return ending;
    for (const event of ending.lateCards?.flatMap((card) => this.#cards.update(card) ?? []) ?? [])
      yield reply.show(event);
    return { type: "finished", untakenSteers: [...ending.untakenSteers, ...this.#lateSteers] };
  }

  async #awaitMore(reply: Reply, signal: AbortSignal): Promise<boolean> {
    if (!reply.hasCalls) return this.#backlog.wait(signal);
    if (this.#batch.isComplete) return false;
    return this.#backlog.wait(signal, this.#batch.patienceMs(this.#countingModels.has(this.#request.model.id)));
  }

  #apply(event: Exclude<RunEvent, Ending>, reply: Reply, messages: Message[]): OutputEvent | undefined {
    switch (event.type) {
      case "text":
      case "thinking":
        return event.delta ? reply.delta(event.type, event.delta) : undefined;
      case "call": {
        this.#batch.add(event);
        if (event.name === READ_MORE.name) {
          this.#run.answer(event.id, readMore(event.input, messages));
          reply.startParagraph();
          break;
        }
        const call = reply.call(event.name, event.input);
        this.#openCalls.set(call.id, event.id);
        return call;
      }
      case "card": {
        const shown = this.#cards.update(event.card);
        return shown && reply.show(shown);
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
        if (event.name !== READ_MORE.name) this.#batch.name(event.id, event.name);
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
