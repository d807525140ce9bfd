import { afterChanges, BridgeError, toBridgeError } from "../contract/errors.ts";
import type { Prompt, ResolvedRequest } from "../contract/ports.ts";
import type { EndEvent, OutputEvent } from "../contract/step.ts";
import { estimateRequest, roomForHistory } from "../contract/tokens.ts";
import type { Conversations } from "./conversations.ts";
import { History } from "./history.ts";
import type { LiveRun } from "./live-run.ts";
import { isAtRest, type Plan } from "./plan.ts";
import { composePrompt, withoutImages } from "./prompt.ts";
import { Recovery } from "./recovery.ts";
import type { Reply } from "./reply.ts";
import type { ResendWatch } from "./resend-watch.ts";
import type { Retries } from "./retries.ts";
import { admit, originOf, type RunContext, warning } from "./run-context.ts";
import type { StepInput, Turn } from "./turn.ts";

export interface StepContext extends RunContext {
  conversations: Conversations;
  resends: ResendWatch;
  /** A function for each step under way, which stops it. */
  interrupts: Set<() => void>;
  /** Set once Cursor has refused a checkpoint and then taken the same history as a transcript. */
  refusesCheckpoints: boolean;
}

const IMAGES_LEFT_OUT =
  "The model's provider refused an image as too large, so the model goes on without the images. " +
  "Attach one of at most 2000 pixels a side to show it.";

/** One step of a conversation: finds its turn, carries out the plan, and retries where that is safe. */
export class ChatStep {
  readonly #context: StepContext;
  readonly #step: StepInput;
  readonly #hostSignal: AbortSignal;
  /** Fires when the host aborts or the core closes. */
  readonly #stop = new AbortController();
  readonly #reply: Reply;
  readonly #retries: Retries;
  readonly #recovery: Recovery;
  /** Set until this step parks or closes it. */
  #turn?: Turn;
  /** The plan of the latest attempt. */
  #plan?: Plan;
  /** How many of the history's messages the agent had been sent before this step. */
  #sentBefore = 0;

  constructor(context: StepContext, request: ResolvedRequest, signal: AbortSignal, reply: Reply, retries: Retries) {
    const constraints = context.backend.constraintsOn?.(request) ?? {};
    this.#context = context;
    this.#step = {
      context,
      request,
      history: new History(request),
      constraints: context.refusesCheckpoints ? { ...constraints, canRewind: false } : constraints,
      keepsCheckpoints: constraints.canRewind === true,
    };
    this.#hostSignal = signal;
    this.#reply = reply;
    this.#retries = retries;
    this.#recovery = new Recovery(this.#step, retries, this.#stop.signal);
    reply.estimateInput = () => estimateRequest(request);
  }

  async *play(): AsyncGenerator<OutputEvent, EndEvent> {
    const { conversations, interrupts, resends, log } = this.#context;
    const { history, request, constraints } = this.#step;
    // This comes before the turn is touched, so that a refusal leaves a parked run parked.
    yield* admit(this.#context, request);
    await conversations.settled(history.ownKeys);
    // Nothing is awaited from here until the listener is set, so no claim can slip past an abort.
    if (this.#hostSignal.aborted) return this.#reply.end("aborted");
    const { plan, turn } = conversations.find(history, request, constraints);
    if (turn && plan.action === "repeat") {
      this.#logPlan(plan, turn);
      conversations.park(turn);
      yield* turn.output;
      return { type: "end", reason: "tool-calls" };
    }
    this.#turn = turn;
    if (turn && plan.action !== "rewind") this.#sentBefore = turn.record.seen;
    // A host that aborts may never read on, so `finally` may never run. The listener does all of the cleaning up.
    const interrupt = (): void => {
      this.#hostSignal.removeEventListener("abort", interrupt);
      interrupts.delete(interrupt);
      this.#interrupt();
    };
    this.#hostSignal.addEventListener("abort", interrupt);
    interrupts.add(interrupt);
    try {
      const notice = resends.observe(history, plan, constraints);
      if (notice) log("warn", notice, { session: request.sessionId });
      if (notice) yield warning(notice);
      return yield* this.#carryOut(plan);
    } catch (thrown) {
      const error = toBridgeError(thrown);
      // A spent budget is not retried either, and its remedy is the one that helps.
      const mustNotRepeat = this.#turn?.hasChangedThings && error.code !== "budget-spent";
      await this.#closeTurn();
      throw mustNotRepeat ? afterChanges(error) : error;
    } finally {
      interrupt();
    }
  }

  async *#carryOut(firstPlan: Plan): AsyncGenerator<OutputEvent, EndEvent> {
    const { request, history } = this.#step;
    const parked = this.#turn?.run;
    let run = await this.#begin(firstPlan);
    if (parked && firstPlan.action === "catch-up") yield* parked.leftoverCards();
    while (run) {
      const outcome = yield* run.read(this.#reply, this.#stop.signal, request);
      const turn = this.#turn;
      if (!turn || outcome.type === "aborted") break;
      if (outcome.type === "failed") {
        run = yield* this.#retry(turn, outcome.error);
      } else if (outcome.type === "finished" && outcome.untakenSteers.length > 0) {
        this.#reply.startParagraph();
        const prompt = { text: outcome.untakenSteers.join("\n\n"), images: [] };
        const why = { action: "follow-up", reason: "the run ended before it took a message", turn: history.turnId };
        this.#logPrompt(turn, prompt);
        run = turn.sendOn(this.#step, prompt, originOf(request, why));
      } else {
        return await this.#conclude(turn, outcome.type === "parked");
      }
    }
    // A task's caller looks at the files next, so Cursor must have stopped changing them.
    if (request.kind === "task") await this.#context.conversations.settled(history.ownKeys);
    if (this.#hostSignal.aborted) return this.#reply.end("aborted");
    if (this.#reply.hasCalls) return this.#reply.end("tool-calls");
    throw new BridgeError("closed");
  }

  async *#retry(turn: Turn, error: BridgeError): AsyncGenerator<OutputEvent, LiveRun | undefined> {
    this.#retries.failedRuns++;
    // Another attempt would repeat text that the user has seen, or work that Cursor's own tools have done.
    if (this.#reply.hasOutput || turn.hasChangedThings || !this.#plan) throw error;
    const hadImages = !this.#recovery.dropsImages;
    const plan = await this.#recovery.next(turn, this.#plan, error);
    if (hadImages && this.#recovery.dropsImages) yield warning(IMAGES_LEFT_OUT);
    yield* admit(this.#context, this.#step.request);
    return await this.#begin(plan);
  }

  /** Starts or resumes the run that the plan calls for. Undefined if the step was interrupted meanwhile. */
  async #begin(plan: Plan): Promise<LiveRun | undefined> {
    const held = this.#turn;
    if (plan.action === "rebuild" || plan.action === "fork") await this.#closeTurn();
    else if (plan.action !== "continue" && held?.run && !(await held.run.cancel())) {
      return this.#begin({ action: "rebuild", reason: "the agent's last run could not be stopped" });
    }
    if (this.#stop.signal.aborted || plan.action === "repeat") return undefined;
    this.#plan = plan;
    if (plan.action !== "continue") return this.#send(plan);
    if (held) this.#logPlan(plan, held);
    held?.resume(this.#step, plan);
    return held?.run;
  }

  #send(plan: Exclude<Plan, { action: "repeat" | "continue" }>): LiveRun {
    const { request, history, constraints } = this.#step;
    const from = "from" in plan ? plan.from : 0;
    const messages = history.slice(from);
    const before = plan.action === "catch-up" ? this.#turn?.record : undefined;
    // It throws if the transcript is too large, so it comes before a new agent is made.
    const prompt = composePrompt(this.#recovery.dropsImages ? withoutImages(messages) : messages, {
      kind: plan.action === "rebuild" ? "rebuild" : "catch-up",
      firstUnsent: before ? history.slice(from, this.#sentBefore).length : 0,
      room: roomForHistory(request),
      canReadMore: (request.tools ?? []).length > 0,
      hadCursorTools: request.cursorTools !== undefined,
    });
    const turn = this.#turn ?? this.#context.conversations.create(history, constraints);
    this.#turn = turn;
    const resent = messages.some(({ role }) => role !== "user") && !(before && isAtRest(before));
    const origin = originOf(request, { ...this.#logPlan(plan, turn), turn: history.turnId, resent });
    this.#logPrompt(turn, prompt);
    return turn.send(this.#step, plan, prompt, origin);
  }

  async #conclude(turn: Turn, isParked: boolean): Promise<EndEvent> {
    const { conversations, log } = this.#context;
    const { history, constraints } = this.#step;
    if (this.#recovery.blamesCheckpoint && !this.#context.refusesCheckpoints) {
      this.#context.refusesCheckpoints = true;
      log("warn", "Cursor refused a checkpoint and took the same history as a transcript, so checkpoints are now off");
    }
    if (isParked) turn.noteCalls(this.#step, this.#reply);
    else turn.noteAnswer(this.#step, this.#reply);
    // This is also done at each turn's end, since the step that made this agent may not have got this far.
    if (!isParked || this.#plan?.action === "rebuild") conversations.retire(history, constraints);
    if (!isParked) {
      await this.#closeTurn();
      return this.#reply.end("stop");
    }
    this.#turn = undefined;
    conversations.park(turn);
    return this.#reply.end("tool-calls");
  }

  #interrupt(): void {
    const turn = this.#turn;
    if (turn && this.#reply.hasOutput) turn.noteAbort(this.#step, this.#reply);
    // The backend may not have got as far as copying the checkpoint, and forking again is as cheap as keeping this one.
    else if (turn && this.#plan?.action === "fork") turn.discard = true;
    void this.#closeTurn();
    this.#stop.abort("interrupted");
  }

  async #closeTurn(): Promise<void> {
    const turn = this.#turn;
    this.#turn = undefined;
    if (turn) await this.#context.conversations.close(turn);
  }

  #logPrompt({ agent }: Turn, { text, images }: Prompt): void {
    this.#context.log("debug", "prompt", { agent: agent.id, text, images: images.length });
  }

  #logPlan(plan: Plan, { agent }: Turn): { action: string; reason: string } {
    const { request, history } = this.#step;
    const starts = plan.action === "rebuild" && history.isOpening;
    const { action, reason } = starts ? { action: "start", reason: "the history holds no reply yet" } : plan;
    const session = request.sessionId ?? request.sessionLabel;
    const fields = { action, reason, session, agent: agent.id, model: request.model.id, messages: history.length };
    this.#context.log("info", "step", fields);
    return { action, reason };
  }
}
