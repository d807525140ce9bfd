import { afterChanges, BridgeError, toBridgeError } from "../contract/errors.ts";
import type { Prompt, ResolvedRequest } from "../contract/ports.ts";
import type { Traits } from "../contract/records.ts";
import type { EndEvent, OutputEvent } from "../contract/step.ts";
import { estimateRequest } from "../contract/tokens.ts";
import { Briefing } from "./briefing.ts";
import type { Conversations } from "./conversations.ts";
import { composeResults, composeStart, composeSteers } from "./delivery.ts";
import { History } from "./history.ts";
import type { LiveRun } from "./live-run.ts";
import { constrain, type Plan, planCatchUp } from "./plan.ts";
import { type FailedAttempt, recover } from "./recovery.ts";
import type { Reply } from "./reply.ts";
import type { ResendWatch } from "./resend-watch.ts";
import type { Retries } from "./retries.ts";
import { admit, originOf, type RunContext, warning, type StepInput } from "./run-context.ts";
import { readStop, type RunStart, startAfter, startAnew, startAtCheckpoint, startCatchUp } from "./run-start.ts";
import { probe } from "./side-call.ts";
import type { Turn } from "./turn.ts";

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
  /** Set until this step parks or closes it. */
  #turn?: Turn;
  /** The latest attempt, and what the earlier ones have shown. */
  #plan?: Plan;
  #startedAtStop = false;
  #dropsImages = false;
  #worksElsewhere = false;
  #blamesCheckpoint = false;
  #habits?: Traits["habits"];
  /** How many of the history's messages the agent had been sent before this step. */
  #sentBefore = 0;

  constructor(context: StepContext, request: ResolvedRequest, signal: AbortSignal, reply: Reply, retries: Retries) {
    const constraints = context.backend.constraintsOn?.(request) ?? {};
    this.#context = context;
    this.#step = {
      context,
      request,
      history: new History(request),
      briefing: new Briefing(request, constraints),
      constraints: context.refusesCheckpoints ? { ...constraints, canRewind: false } : constraints,
      keepsCheckpoints: constraints.canRewind === true,
    };
    this.#hostSignal = signal;
    this.#reply = reply;
    this.#retries = retries;
    reply.estimateInput = () => estimateRequest(request);
  }

  async *play(): AsyncGenerator<OutputEvent, EndEvent> {
    const { conversations, interrupts, resends, log } = this.#context;
    const { history, request, constraints } = this.#step;
    // This comes before the turn is touched, so that a refusal leaves a parked run parked.
    yield* admit(this.#context, request);
    await conversations.settled([...history.ownKeys, ...history.parentKeys]);
    let search = conversations.search(this.#step);
    const [best] = search.candidates;
    if (best?.plan.action === "fork" && !best.agent.record) {
      // The agent to fork may be stopping just now, and what its run did can be read only once it has.
      await conversations.settled([best.agent.key]);
      search = conversations.search(this.#step);
    }
    const { action = "rebuild" } = search.candidates[0]?.plan ?? {};
    if (search.stopped && constraints.canRewind && (action === "fork" || action === "rebuild")) {
      await conversations.keepStop(this.#step, search.stopped);
      search = conversations.search(this.#step);
    }
    // Nothing is awaited from here until the listener is set, so no claim can slip past an abort.
    if (this.#hostSignal.aborted) return this.#reply.end("aborted");
    const { plan, turn } = conversations.claimBest(this.#step, search);
    if (turn && plan.action === "repeat") {
      this.#logPlan(plan, turn);
      conversations.park(turn);
      yield* turn.output;
      return { type: "end", reason: "tool-calls" };
    }
    this.#turn = turn;
    this.#habits = search.habits;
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
    if (parked && run !== parked && firstPlan.action !== "rewind") yield* parked.leftoverCards();
    while (run) {
      const outcome = yield* run.read(this.#reply, this.#stop.signal, request);
      const turn = this.#turn;
      if (!turn || outcome.type === "aborted") break;
      if (outcome.type === "failed") {
        run = yield* this.#retry(turn, outcome.error);
      } else if (outcome.type === "finished" && outcome.untakenSteers.length > 0) {
        this.#reply.startParagraph();
        const { prompt, told } = composeSteers(this.#step, turn, outcome.untakenSteers);
        const why = { action: "follow-up", reason: "the run ended before it took a message", turn: history.turnId };
        this.#logPrompt(turn, prompt);
        run = turn.sendOn(this.#step, { prompt, told, origin: originOf(request, why) });
      } else {
        return await this.#conclude(turn, outcome.type === "parked");
      }
    }
    // A task's caller looks at the files next, so Cursor must have stopped changing them.
    if (request.purpose === "task") await this.#context.conversations.settled(history.ownKeys);
    if (this.#hostSignal.aborted) return this.#reply.end("aborted");
    if (this.#reply.hasCalls) return this.#reply.end("tool-calls");
    throw new BridgeError("closed");
  }

  async *#retry(turn: Turn, error: BridgeError): AsyncGenerator<OutputEvent, LiveRun | undefined> {
    this.#retries.failedRuns++;
    const { request, history, constraints } = this.#step;
    const [plan, record, retries] = [this.#plan, turn.update(), this.#retries];
    // Another attempt would repeat text that the user has seen, or work that Cursor's own tools have done.
    if (this.#reply.hasOutput || turn.hasChangedThings || !plan || record.state === "idle") throw error;
    const hasImage = history.messages.some(({ content }) => content.some(({ type }) => type === "image"));
    const attempt: FailedAttempt = {
      plan,
      error,
      record,
      constraints,
      startedAtStop: this.#startedAtStop,
      droppedImages: this.#dropsImages,
      mayHaveImage: hasImage || request.cursorTools !== undefined,
      mayRetry: retries.hasLeft(error.code),
      hasFailedBefore: retries.hasFailedBefore,
      probe: this.#worksElsewhere ? "worked" : retries.hasProbed ? "failed" : "untried",
    };
    let recovery = recover(attempt);
    turn.discard ||= recovery.discardsAgent;
    if (recovery.next === "probe") {
      this.#worksElsewhere = await probe({ ...this.#step, signal: this.#stop.signal, retries }, history);
      // An interrupted step must end as aborted rather than with this error.
      if (this.#stop.signal.aborted) return undefined;
      recovery = recover({ ...attempt, probe: this.#worksElsewhere ? "just worked" : "failed" });
      turn.discard ||= recovery.discardsAgent;
    }
    if (!("plan" in recovery)) throw error;
    if (recovery.next === "retry") await retries.allow(error.code, this.#stop.signal);
    if (recovery.next === "drop images" && !this.#dropsImages) yield warning(IMAGES_LEFT_OUT);
    this.#dropsImages ||= recovery.next === "drop images";
    this.#blamesCheckpoint ||= recovery.next === "blame checkpoint";
    yield* admit(this.#context, request);
    return await this.#begin(recovery.plan);
  }

  /** Starts or resumes the run that the plan calls for. Undefined if the step was interrupted meanwhile. */
  async #begin(plan: Plan): Promise<LiveRun | undefined> {
    const held = this.#turn;
    const { history, briefing } = this.#step;
    if (plan.action === "rebuild" || plan.action === "fork") await this.#closeTurn();
    else if (plan.action !== "continue" && held?.run && !(await held.run.cancel())) {
      return this.#begin({ action: "rebuild", reason: "the agent's last run could not be stopped" });
    }
    if (this.#stop.signal.aborted || plan.action === "repeat") return undefined;
    if (plan.action === "rebuild") return this.#send(plan, startAnew(history, briefing.id));
    if ("path" in plan) {
      // The user may come back to a stopped turn that they now leave.
      const before = this.#turn && (await readStop(this.#step, this.#turn.agent, this.#turn.update()));
      return this.#stop.signal.aborted ? undefined : this.#send(plan, { ...startAtCheckpoint(history, plan), before });
    }
    if (!held) return undefined;
    if (plan.action === "continue") return this.#resume(held, plan);
    const { record } = held;
    if (plan.action === "follow-up")
      return record.state === "idle" ? this.#send(plan, startAfter(history, record, plan)) : undefined;
    const aligned = this.#context.conversations.align(held, this.#step);
    if (!aligned) {
      held.discard = true;
      return this.#begin({ action: "rebuild", reason: `${plan.reason}, and the agent's checkpoints are lost` });
    }
    const start = await startCatchUp(this.#step, held.agent, aligned, { ...plan, sentBefore: this.#sentBefore });
    if (this.#stop.signal.aborted) return undefined;
    return "action" in start ? this.#begin(start) : this.#send(plan, start);
  }

  async #resume(turn: Turn, plan: Extract<Plan, { action: "continue" }>): Promise<LiveRun | undefined> {
    const delivery = composeResults(this.#step, turn, plan);
    if (!delivery) {
      const catchUp = planCatchUp(turn.record, "the host has added more than a result can carry");
      return this.#begin(constrain(catchUp, turn.record, this.#step.constraints));
    }
    this.#plan = plan;
    this.#logPlan(plan, turn);
    this.#step.request.onAgent?.(turn.agent);
    turn.resume(this.#step, delivery.results, delivery.steer, delivery.told);
    return turn.run;
  }

  #send(plan: Plan, start: RunStart): LiveRun {
    const { conversations } = this.#context;
    const { request, history, constraints } = this.#step;
    const read = "source" in plan ? conversations.textsOf(plan.source) : (this.#turn?.readText ?? (() => undefined));
    // It throws if the transcript is too large, so it comes before a new agent is made.
    const { prompt, told } = composeStart(this.#step, start, { read, dropsImages: this.#dropsImages });
    const isNews = plan.action === "catch-up" && (start.kind === "remainder" || this.#turn?.record.state === "idle");
    const resent = !isNews && [...start.restated, ...start.fresh].some(({ role }) => role !== "user");
    const turn = this.#turn ?? conversations.create(history, constraints);
    request.onAgent?.(turn.agent);
    if (plan.action === "fork") turn.inherit(plan.path, read);
    this.#turn = turn;
    this.#plan = plan;
    this.#startedAtStop = start.kind === "remainder" && plan.action === "catch-up";
    const origin = originOf(request, { ...this.#logPlan(plan, turn), turn: history.turnId, resent });
    this.#logPrompt(turn, prompt);
    const traits = { rule: start.traits.rule, habits: { ...start.traits.habits, ...this.#habits } };
    return turn.send(this.#step, { ...start, traits }, { prompt, origin, told });
  }

  async #conclude(turn: Turn, isParked: boolean): Promise<EndEvent> {
    const { conversations, log } = this.#context;
    const { history, constraints } = this.#step;
    if (this.#blamesCheckpoint && !this.#context.refusesCheckpoints) {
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
