import { mayChangeThings, RunningCards } from "../contract/cards.ts";
import { BridgeError } from "../contract/errors.ts";
import type { ResolvedRequest, Run, RunEvent, RunRequest } from "../contract/ports.ts";
import { digestOf } from "../contract/records.ts";
import type { OutputEvent, Tool, ToolMessage } from "../contract/step.ts";
import { estimateRequest, leastTokensOf } from "../contract/tokens.ts";
import { Backlog } from "./backlog.ts";
import { firstPage, PageReader, READ_MORE, withReadMore } from "./pages.ts";
import type { Compatibility } from "./plan.ts";
import { messageTooLarge } from "./prompt.ts";
import type { Reply } from "./reply.ts";
import { admit, type RunContext, warning } from "./run-context.ts";
import { FutileCalls, ToolBatch } from "./tool-batch.ts";

export type ReadEnd =
  | { type: "parked" | "aborted" }
  | { type: "finished"; untakenSteers: string[] }
  | { type: "failed"; error: BridgeError };

type Ending = Extract<RunEvent, { type: "finished" | "failed" }>;

const COMPACTED = "Cursor summarised the earlier conversation to free up context.";
/** A backend stops a run within milliseconds, unless its process is still starting or is stuck. */
const CANCEL_LIMIT_MS = 10_000;
/** Cursor's own prompt is larger than this, so a smaller figure is no count of what the model read. */
const LEAST_REAL_INPUT = 1000;

/** A backend run, read one step at a time. What arrives between steps is kept and opens the next one. */
export class LiveRun {
  /** True as soon as one of Cursor's own tools that may change a file has started, whether or not that has been read. */
  hasChangedThings = false;
  /** True once Cursor has sent anything but a failure, which shows that it accepted the agent's state. */
  hasReplied = false;
  /** True if Cursor has cut the prompt without saying so. */
  wasCut = false;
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
  /** The fewest tokens that the prompt can have. It is zero once the first model call has been held to that. */
  #leastInput: number;
  /** The prompt restates a history, which the host can make shorter by compacting. */
  readonly #isHistory: boolean;
  #hasCompacted = false;
  #batch = new ToolBatch();
  #state: "going" | "ended" | "cancelled" = "going";
  #isPaused = false;
  #wasResumed = false;
  #toolCalls = 0;
  #stopped?: Promise<boolean>;
  #stoppedInTime?: Promise<boolean>;

  constructor(
    context: RunContext,
    request: ResolvedRequest,
    start: Pick<RunRequest, "prompt" | "origin" | "agent" | "rule">,
  ) {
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
    this.#leastInput = leastTokensOf(start.prompt.text);
    this.#isHistory = start.origin?.resent === true || request.purpose === "summary";
    this.#futileCalls = new FutileCalls(cursorTools !== undefined || webSearch === true);
    const isThrowAway = !start.agent;
    this.#settings = { modelId: model.id, model: modelOf(request), tools: toolsOf(tools), pauseAtCards, isThrowAway };
    this.#run = context.backend.start(
      {
        agent: undefined,
        contextTokens: start.agent?.hasHistory ? estimateRequest(request) : undefined,
        ...start,
        model,
        tools: withReadMore(tools),
        rule: start.rule && { ...start.rule, tools: withReadMore(start.rule.tools) },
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
    };
  }

  /** Whether Cursor has compacted the history since this was last asked. */
  takeCompaction(): boolean {
    const hasCompacted = this.#hasCompacted;
    this.#hasCompacted = false;
    return hasCompacted;
  }

  resume(results: ToolMessage[], steer: string): void {
    this.#wasResumed = true;
    // Not every backend says when a model call has ended.
    if (this.#batch.isComplete) this.#batch = new ToolBatch();
    // The steer goes first, so that Cursor has it when the results let the model go on.
    if (steer && this.#state === "going") this.#run.steer(steer);
    else if (steer) this.#lateSteers.push(steer);
    for (const { callId, content, isError = false } of results) {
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
  async *read(reply: Reply, signal: AbortSignal, request: ResolvedRequest): AsyncGenerator<OutputEvent, ReadEnd> {
    const pages = new PageReader(request.messages);
    this.#isPaused = false;
    while (!signal.aborted) {
      const event = this.#backlog.take();
      if (event?.type === "finished" || event?.type === "failed") return yield* this.#conclude(event, reply);
      if (event?.type === "call" && event.name === READ_MORE.name) {
        yield* this.#readMore(event, reply, request, pages);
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
    if (event.type === "compacted") this.#hasCompacted = true;
    this.#futileCalls.observe(event);
    const error =
      this.#state === "going" && (this.#backlog.overflow ?? this.#futileCalls.error ?? this.#checkInput(event));
    this.#backlog.push(event);
    if (!error) return;
    void this.stop();
    this.#receive({ type: "failed", error });
  }

  /** Cursor cuts a message that is too large for the model, and the only sign is the input that it then reports. */
  #checkInput(event: RunEvent): BridgeError | undefined {
    if (event.type !== "model-call-ended" && event.type !== "run-totalled") return undefined;
    const [least, { input }] = [this.#leastInput, event.usage];
    this.#leastInput = 0;
    if (input >= least || input < LEAST_REAL_INPUT) return undefined;
    this.wasCut = true;
    const detail = `the model read ${input} tokens of a message of more than ${least}, so its reply cannot be relied on`;
    return this.#isHistory ? new BridgeError("context-overflow", detail) : messageTooLarge(detail);
  }

  #readMore(
    call: Extract<RunEvent, { type: "call" }>,
    reply: Reply,
    request: ResolvedRequest,
    pages: PageReader,
  ): OutputEvent[] {
    // Beside a host's call, the next model call waits for the next step, which is admitted or refused as a whole.
    const warnings = reply.hasCalls ? [] : admit(this.#context, request);
    const page = pages.read(call.input);
    if (page.isError) this.#futileCalls.count();
    else this.#futileCalls.reset();
    this.#batch.add(call);
    this.#run.answer(call.id, page);
    reply.startParagraph();
    return warnings;
  }

  *#conclude(ending: Ending, reply: Reply): Generator<OutputEvent, ReadEnd> {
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
        const call = reply.call(event);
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

/** Descriptions are left out, since a note can bring those up to date within the run. */
function toolsOf(tools: Tool[] = []): string {
  return digestOf(
    tools
      .map(({ name, inputSchema }) => JSON.stringify([name, inputSchema]))
      .sort()
      .join(),
  );
}
