// A backend with the meter around it. Calls are recorded as they are reported, whether or not a host reads that step.
import type { BridgeError } from "../contract/errors.ts";
import type { Backend, Run, RunEvent, RunRequest, ToolResult } from "../contract/ports.ts";
import type { Usage } from "../contract/step.ts";
import { RunEstimate } from "./estimate.ts";
import type { Meter, MeteredCall } from "./meter.ts";

type Listener = (event: RunEvent) => void;
type UsageEvent = Extract<RunEvent, { usage: Usage }>;

/** `observe` sees what the backend reports, before the core does. */
export function withMeter(backend: Backend, meter: Meter, observe?: Listener): Backend {
  return {
    constraintsOn: (request) => backend.constraintsOn?.(request) ?? {},
    readStoppedTurn: backend.readStoppedTurn?.bind(backend),
    admit: (request) => meter.admit(request),
    start: (request, listener) => new MeteredRun({ backend, meter, observe }, request, listener),
    close: () => backend.close(),
  };
}

/**
 * The core asks `admit` before it starts a run or hands over a tool's result, and that is enough while every tool is the
 * host's. A run can also go from one model call to the next without us: when Cursor runs its own tools, or looks up a
 * tool's schema. Such a run is stopped here once the budget is spent, at the moment when its tools have finished.
 */
class MeteredRun implements Run {
  readonly #meter: Meter;
  readonly #request: Pick<RunRequest, "model" | "origin">;
  readonly #listener: Listener;
  readonly #hasCursorTools: boolean;
  readonly #run: Run;
  /** Kept until the backend reports a model call, which shows that no estimate is needed. */
  #estimate?: RunEstimate;
  #recordedCalls = 0;
  /** Whether the model call under way has used any tool, and whether it has called one of the host's. */
  #usedTool = false;
  #calledHost = false;
  /** Set after a model call that used no tool, and so seemed to be the run's last. */
  #seemedFinished = false;
  #state: "running" | "stopping" | "over" = "running";

  constructor(parts: { backend: Backend; meter: Meter; observe?: Listener }, request: RunRequest, listener: Listener) {
    this.#meter = parts.meter;
    this.#request = { model: request.model, origin: request.origin };
    this.#listener = listener;
    this.#hasCursorTools = request.cursorTools !== undefined;
    this.#estimate = new RunEstimate(request);
    this.#run = parts.backend.start(request, (event) => {
      parts.observe?.(event);
      this.#receive(event);
    });
  }

  answer(callId: string, result: ToolResult): void {
    this.#estimate?.addResult(callId, result.content);
    this.#checkEstimate();
    if (this.#state !== "stopping") this.#run.answer(callId, result);
  }

  steer(text: string): void {
    this.#run.steer(text);
  }

  cancel(): Promise<void> {
    this.#state = "over";
    return this.#run.cancel();
  }

  #receive(event: RunEvent): void {
    if (event.type === "model-call-ended" || event.type === "run-totalled") return this.#receiveUsage(event);
    if (event.type === "finished" || event.type === "failed") this.#state = "over";
    if (event.type === "warning") this.#meter.log("warn", event.text);
    if (isToolUse(event)) this.#usedTool = true;
    if (event.type === "call") this.#calledHost = true;
    if (event.type === "text" || event.type === "thinking") this.#checkIfNotFinished();
    this.#estimate?.addEvent(event);
    this.#listener(event);
    if (event.type === "card") this.#checkEstimate();
  }

  #receiveUsage(event: UsageEvent): void {
    const covers = event.type === "run-totalled" ? "run" : "call";
    this.#estimate = undefined;
    this.#listener({ ...event, usage: this.#record({ usage: event.usage, covers, agentId: event.agentId }) });
    this.#warn();
    if (covers === "run") return;
    this.#checkIfNotFinished();
    const willCoreAsk = this.#calledHost && !this.#hasCursorTools;
    if (this.#usedTool && !willCoreAsk) this.#stop(this.#meter.budget.refusal());
    // A call without tools is nearly always the answer, which has been paid for and must not be turned into a failure.
    this.#seemedFinished = !this.#usedTool;
    this.#usedTool = false;
    this.#calledHost = false;
  }

  /** The run has gone on after what seemed to be its answer. The SDK hides some tools, such as a schema look-up. */
  #checkIfNotFinished(): void {
    if (this.#seemedFinished) this.#stop(this.#meter.budget.refusal());
    this.#seemedFinished = false;
  }

  #record(call: Omit<MeteredCall, "model" | "origin">): Usage {
    const { model, origin } = this.#request;
    // The action says how the run's prompt came about, so it explains only the first call.
    const isFirst = this.#recordedCalls++ === 0;
    const later = origin && { ...origin, action: "continue", reason: undefined, resent: undefined };
    return this.#meter.record({ ...call, model, origin: isFirst ? origin : later });
  }

  /** The warning comes with the call that earns it, rather than at the user's next message. */
  #warn(): void {
    const { model, origin } = this.#request;
    const isInView = origin?.purpose === "turn" || origin?.purpose === "task";
    if (!isInView || this.#state !== "running" || origin.action === "side-call") return;
    for (const text of this.#meter.takeWarnings(model, origin.client)) this.#listener({ type: "warning", text });
  }

  /** A stopped run never reports its total, so the estimate is recorded in its place and holds back later runs too. */
  #checkEstimate(): void {
    const usage = this.#state === "running" ? this.#estimate?.betweenCalls() : undefined;
    const refusal = usage && this.#meter.budget.refusal(usage.cost);
    if (!usage || !refusal) return;
    this.#record({ usage, covers: "estimate" });
    this.#stop(refusal);
  }

  #stop(error: BridgeError | undefined): void {
    if (!error || this.#state !== "running") return;
    this.#state = "stopping";
    // A `failed` event promises that the agent is free, so it waits for the cancellation.
    void this.#run.cancel().then(() => {
      if (this.#state === "stopping") this.#receive({ type: "failed", error });
    });
  }
}

function isToolUse(event: RunEvent): boolean {
  if (event.type === "calls-listed") return event.count > 0;
  return event.type === "call" || event.type === "card" || event.type === "call-elsewhere";
}
