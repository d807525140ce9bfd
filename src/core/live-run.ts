import { mayChangeThings, RunningCards } from "../contract/cards.ts";
import type { BridgeError } from "../contract/errors.ts";
import type { ResolvedRequest, Run, RunEvent, RunRequest } from "../contract/ports.ts";
import { digestOf } from "../contract/records.ts";
import type { OutputEvent, Tool, ToolMessage } from "../contract/step.ts";
import { Backlog } from "./backlog.ts";
import { compareInstructions, noteOnDrift } from "./drift.ts";
import { firstPage, READ_MORE, readMore, withReadMore } from "./pages.ts";
import { appendToLast, type Compatibility } from "./plan.ts";
import type { Reply } from "./reply.ts";
import { admit, type RunContext, warning } from "./run-context.ts";
import { FutileCalls, ToolBatch } from "./tool-batch.ts";

export type Outcome =
  | { type: "parked" | "aborted" }
  | { type: "finished"; untakenSteers: string[] }
  | { type: "failed"; error: BridgeError };

type Ending = Extract<RunEvent, { type: "finished" | "failed" }>;

const COMPACTED = "Cursor summarised the earlier conversation to free up context.";
/** A backend stops a run within milliseconds, unless its process is still starting or is stuck. */
const CANCEL_LIMIT_MS = 10_000;

/** A backend run, read one step at a time. What arrives between steps is kept and opens the next one. */
export class LiveRun {
  /** True as soon as one of Cursor's own tools that may change a file has started, whether or not that has been read. */
  hasChangedThings = false;
  /** True once Cursor has sent anything but a failure, which shows that it accepted the agent's state. */
  hasReplied = false;
  readonly #context: RunContext;
  readonly #run: Run;
  readonly #settings: { modelId: string; model: string; tools: string; pauseAtCards: boolean; isThrowAway: boolean };
  readonly #backlog = new Backlog();
  /** The backend's ids of the unanswered calls, by the ids that the host knows. */
  readonly #openCalls = new Map<string, string>();
  readonly #cards = new RunningCards();
  readonly #futileCalls: FutileCalls;
  /** Messages that came when the run had already ended. */
  readonly #lateSteers: string[] = [];
  #instructions?: string;
  #batch = new ToolBatch();
  #state: "going" | "ended" | "cancelled" = "going";
  #isPaused = false;
  #wasResumed = false;
  #toolCalls = 0;
  #stopped?: Promise<boolean>;
  #stoppedInTime?: Promise<boolean>;

  constructor(context: RunContext, request: ResolvedRequest, start: Pick<RunRequest, "prompt" | "origin" | "agent">) {
    const {
      model,
      tools = [],
      instructions,
      workspace,
      cursorTools,
      webSearch,
      pauseAtCards = false,
      apiKey,
    } = request;
    this.#context = context;
    this.#instructions = instructions;
    this.#futileCalls = new FutileCalls(cursorTools !== undefined || webSearch === true);
    const isThrowAway = !start.agent;
    this.#settings = { modelId: model.id, model: modelOf(request), tools: toolsOf(tools), pauseAtCards, isThrowAway };
    this.#run = context.backend.start(
      {
        agent: undefined,
        ...start,
        model,
        tools: withReadMore(tools),
        instructions,
        workspace,
        cursorTools,
        webSearch,
        apiKey,
      },
      (event) => this.#receive(event),
    );
  }

  compatibilityWith(request: ResolvedRequest): Compatibility {
    // Starting anew could make Cursor do its work twice, so such a run is read to its end, even if that is a failure.
    const mustBeRead = this.#state === "ended" && (this.#isPaused || this.hasChangedThings);
    return {
      alive: this.#state === "going" || mustBeRead,
      wasResumed: this.#wasResumed,
      sameModel: modelOf(request) === this.#settings.model,
      sameTools: toolsOf(request.tools) === this.#settings.tools,
      instructions: compareInstructions(this.#instructions, request.instructions),
    };
  }

  resume(results: ToolMessage[], steer: string, instructions: string | undefined): void {
    this.#wasResumed = true;
    // Not every backend says when a model call has ended.
    if (this.#batch.isComplete) this.#batch = new ToolBatch();
    // The steer goes first, so that Cursor has it when the results let the model go on.
    if (steer && this.#state === "going") this.#run.steer(steer);
    else if (steer) this.#lateSteers.push(steer);
    const withNote = appendToLast(results, noteOnDrift(this.#instructions, instructions));
    if (results.length > 0) this.#instructions = instructions;
    for (const { callId, content, isError = false } of withNote) {
      const id = this.#openCalls.get(callId);
      this.#openCalls.delete(callId);
      if (id !== undefined) this.#run.answer(id, { content: firstPage(content), isError });
    }
  }

  /** Resolves with whether the agent is free. It never rejects, and does not wait for a backend that hangs. */
  cancel(): Promise<boolean> {
    this.#state = "cancelled";
    this.#stoppedInTime ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, CANCEL_LIMIT_MS, false);
      void this.stop()
        .then(resolve)
        .finally(() => clearTimeout(timer));
    });
    return this.#stoppedInTime;
  }

  /** Like `cancel`, but it waits for the backend however long that takes. */
  stop(): Promise<boolean> {
    this.#stopped ??= this.#run.cancel().then(
      () => true,
      () => false,
    );
    return this.#stopped;
  }

  /** Reads until the step ends. Further pages of large results come from the request's history. */
  async *read(reply: Reply, signal: AbortSignal, request: ResolvedRequest): AsyncGenerator<OutputEvent, Outcome> {
    this.#isPaused = false;
    while (!signal.aborted) {
      const event = this.#backlog.take();
      if (event?.type === "finished" || event?.type === "failed") return yield* this.#conclude(event, reply);
      if (event?.type === "call" && event.name === READ_MORE.name) {
        yield* this.#readMore(event, reply, request);
        continue;
      }
      const name = this.#batch.nextName;
      const output = event ? this.#apply(event, reply) : name === undefined ? undefined : reply.announce(name);
      if (output) yield output;
      else if (!event && !(await this.#awaitMore(reply, signal))) return { type: "parked" };
      if (request.oneCallAtATime && reply.hasCalls && !signal.aborted) return { type: "parked" };
      const isFinishedCard = event?.type === "card" && event.card.state !== "running";
      if (isFinishedCard && this.#settings.pauseAtCards && !reply.hasCalls && !signal.aborted) {
        this.#isPaused = true;
        reply.isPaused = true;
        return { type: "parked" };
      }
    }
    yield* this.#cards.interrupt("aborted");
    return { type: "aborted" };
  }

  /** For a cancelled run: the cards that came since its last step, and the ends of those still running. */
  *leftoverCards(): Generator<OutputEvent, void> {
    for (let event = this.#backlog.take(); event; event = this.#backlog.take()) {
      const shown = event.type === "card" && this.#cards.update(event.card);
      if (shown) yield shown;
    }
    yield* this.#cards.interrupt("aborted");
  }

  #receive(event: RunEvent): void {
    const isEnding = event.type === "finished" || event.type === "failed";
    if (isEnding && this.#state === "going") this.#state = "ended";
    if (event.type !== "failed" && event.type !== "warning") this.hasReplied = true;
    if (event.type === "card") this.hasChangedThings ||= mayChangeThings(event.card);
    if (event.type === "finished") this.hasChangedThings ||= event.lateCards?.some(mayChangeThings) ?? false;
    if (event.type === "calls-listed") this.#context.countingModels.add(this.#settings.modelId);
    if (event.type === "call" || event.type === "call-elsewhere" || event.type === "card") this.#toolCalls++;
    this.#futileCalls.observe(event);
    const error = this.#state === "going" && (this.#backlog.overflow ?? this.#futileCalls.error);
    this.#backlog.push(event);
    if (!error) return;
    void this.stop();
    this.#receive({ type: "failed", error });
  }

  #readMore(call: Extract<RunEvent, { type: "call" }>, reply: Reply, request: ResolvedRequest): OutputEvent[] {
    // Beside a host's call, the next model call waits for the next step, which is admitted or refused as a whole.
    const warnings = reply.hasCalls ? [] : admit(this.#context, request);
    const page = readMore(call.input, request.messages);
    if (page.isError) this.#futileCalls.count();
    else this.#futileCalls.reset();
    this.#batch.add(call);
    this.#run.answer(call.id, page);
    reply.startParagraph();
    return warnings;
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
    const lateCards = ending.lateCards?.flatMap((card) => this.#cards.update(card) ?? []) ?? [];
    for (const event of lateCards) yield reply.show(event);
    return { type: "finished", untakenSteers: [...ending.untakenSteers, ...this.#lateSteers] };
  }

  async #awaitMore(reply: Reply, signal: AbortSignal): Promise<boolean> {
    if (!reply.hasCalls) return this.#backlog.wait(signal);
    if (this.#batch.isComplete) return false;
    return this.#backlog.wait(signal, this.#batch.waitMs(this.#context.countingModels.has(this.#settings.modelId)));
  }

  #apply(event: Exclude<RunEvent, Ending>, reply: Reply): OutputEvent | undefined {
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
      case "card": {
        const shown = this.#cards.update(event.card);
        return shown && reply.show(shown);
      }
      case "compacted":
        // A throw-away agent's context is not the conversation's, so the notice would be false.
        return this.#settings.isThrowAway ? undefined : { type: "activity", kind: "compaction", text: COMPACTED };
      case "warning":
        return this.#settings.isThrowAway ? undefined : warning(event.text);
      case "run-totalled":
        reply.addTotal(event.usage, this.#toolCalls);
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

function modelOf({ model, cursorTools, webSearch = false }: ResolvedRequest): string {
  return JSON.stringify([model, cursorTools, webSearch]);
}

/** Descriptions are left out, since hosts put lists in them that change by themselves. */
function toolsOf(tools: Tool[] = []): string {
  return digestOf(
    tools
      .map(({ name, inputSchema }) => JSON.stringify([name, inputSchema]))
      .sort()
      .join(),
  );
}
