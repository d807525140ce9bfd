import type { EndEvent, OutputEvent } from "../contract/step.ts";
import type { Conversation, Conversations } from "./conversations.ts";
import { afterChanges, BridgeError, toBridgeError } from "../contract/errors.ts";
import { History } from "./history.ts";
import { LiveRun, type RunContext } from "./live-run.ts";
import { constrain, type Plan, planCatchUp } from "./plan.ts";
import type { Constraints, Log, Prompt, ResolvedRequest } from "../contract/ports.ts";
import type { ConversationRecord } from "../contract/records.ts";
import { composePrompt } from "./prompt.ts";
import { textOf } from "../contract/step.ts";
import type { Reply } from "./reply.ts";
import { mayBeStaleState, Retries } from "./retries.ts";
import { estimateRequest, roomForHistory } from "../contract/tokens.ts";

export interface StepContext extends RunContext {
  conversations: Conversations;
  log: Log;
  /** One for each step under way. */
  interrupts: Set<() => void>;
}

/** One step of a conversation: carries out the plan, retries where that is safe, and keeps the record true. */
export class ChatStep {
  readonly #context: StepContext;
  readonly #request: ResolvedRequest;
  readonly #constraints: Constraints;
  readonly #hostSignal: AbortSignal;
  /** Fires when the host aborts or the core closes. */
  readonly #stop = new AbortController();
  readonly #history: History;
  readonly #reply: Reply;
  readonly #retries = new Retries();
  /** Set while this step holds it. */
  #conversation?: Conversation;
  #agentIsNew = false;
  /** How many messages the agent had been sent before this step. */
  #sentBefore = 0;
  /** Cursor's own tools may have done so, in this step or an earlier one of the turn. */
  #hasChangedThings = false;

  constructor(context: StepContext, request: ResolvedRequest, signal: AbortSignal, reply: Reply) {
    this.#reply = reply;
    this.#context = context;
    this.#request = request;
    this.#hostSignal = signal;
    this.#history = new History(request);
    this.#constraints = context.backend.constraintsOn?.(request) ?? {};
    this.#reply.estimateInput = () => estimateRequest(request);
  }

  async *play(): AsyncGenerator<OutputEvent, EndEvent> {
    const { conversations, interrupts } = this.#context;
    await conversations.settled(this.#history.key);
    // Nothing is awaited from here until the listener is set, so no claim can slip past an abort.
    if (this.#hostSignal.aborted) return this.#reply.end("aborted");
    const { plan, conversation } = conversations.find(this.#history, this.#request, this.#constraints);
    this.#conversation = conversation;
    this.#hasChangedThings = conversation?.run?.hasChangedThings ?? false;
    this.#sentBefore = conversation?.record.seen ?? 0;
    if (conversation && plan.action === "repeat") {
      this.#logPlan(plan, conversation);
      conversations.park(conversation);
      yield* conversation.output ?? [];
      return { type: "end", reason: "tool-calls" };
    }
    // A host that aborts may never read on, so the run is stopped from the listener as well.
    const interrupt = (): void => this.#interrupt();
    this.#hostSignal.addEventListener("abort", interrupt);
    interrupts.add(interrupt);
    try {
      return yield* this.#carryOut(plan);
    } catch (error) {
      await this.#letGo();
      throw this.#hasChangedThings ? afterChanges(toBridgeError(error)) : error;
    } finally {
      this.#hostSignal.removeEventListener("abort", interrupt);
      interrupts.delete(interrupt);
      this.#interrupt();
    }
  }

  async *#carryOut(plan: Plan): AsyncGenerator<OutputEvent, EndEvent> {
    const parked = this.#conversation?.run;
    let run = await this.#begin(plan);
    if (parked && parked !== run) yield* parked.leftoverCards();
    while (run) {
      const outcome = yield* run.read(this.#reply, this.#stop.signal, this.#request.messages);
      const conversation = this.#conversation;
      this.#hasChangedThings = run.hasChangedThings;
      if (!conversation || outcome.type === "aborted") break;
      if (outcome.type === "failed") {
        run = await this.#begin(await this.#planRetry(conversation, outcome.error));
      } else if (outcome.type === "finished" && outcome.untakenSteers.length > 0) {
        this.#reply.startParagraph();
        run = this.#send(conversation, { text: outcome.untakenSteers.join("\n\n"), images: [] }, true);
      } else {
        return await this.#conclude(conversation, outcome.type === "parked");
      }
    }
    if (this.#hostSignal.aborted) return this.#reply.end("aborted");
    if (this.#reply.hasCalls) return this.#reply.end("tool-calls");
    throw new BridgeError("closed");
  }

  /** Starts or unparks the run that the plan calls for. Undefined if the step was interrupted meanwhile. */
  async #begin(plan: Plan): Promise<LiveRun | undefined> {
    if (plan.action === "rebuild") await this.#letGo();
    else if (plan.action !== "continue") await this.#conversation?.run?.cancel();
    if (this.#stop.signal.aborted) return undefined;

    const held = this.#conversation;
    if (held?.run && plan.action === "continue") {
      this.#logPlan(plan, held);
      this.#save(held, { reply: undefined });
      const steer = textOf(plan.additions.flatMap((message) => message.content));
      held.run.unpark(plan.results, steer, !this.#constraints.deafInMidRun);
      return held.run;
    }

    const from = "from" in plan ? plan.from : 0;
    const prompt = composePrompt(this.#history.slice(from), {
      kind: held ? "catch-up" : "rebuild",
      firstUnsent: held ? this.#history.slice(from, this.#sentBefore).length : 0,
      room: roomForHistory(this.#request),
      canReadMore: (this.#request.tools ?? []).length > 0,
      hadOwnTools: this.#request.native !== undefined,
    });
    const conversation = held ?? this.#context.conversations.create(this.#history, this.#constraints);
    this.#conversation = conversation;
    this.#agentIsNew = !held;
    this.#logPlan(plan, conversation);
    this.#save(conversation, { kept: from, rebuilding: !held && !this.#isOpening(), reply: undefined });
    return this.#send(conversation, prompt, from > 0);
  }

  #send(conversation: Conversation, prompt: Prompt, hasHistory: boolean): LiveRun {
    const { agent } = conversation.claim;
    this.#context.log("debug", "prompt", { agent: agent.id, text: prompt.text, images: prompt.images.length });
    conversation.run = new LiveRun(this.#context, this.#request, prompt, { ...agent, hasHistory });
    conversation.run.hasChangedThings ||= this.#hasChangedThings;
    return conversation.run;
  }

  async #planRetry(conversation: Conversation, error: BridgeError): Promise<Plan> {
    if (this.#reply.hasOutput || this.#hasChangedThings) throw error;
    const reason = `the last attempt failed (${error.code})`;
    // An agent that never said a word is worth nothing, and the session's older one is still on record.
    if (this.#agentIsNew || error.code === "agent-lost") conversation.discard = true;
    if (await this.#retries.allow(error.code, this.#stop.signal)) {
      if (this.#agentIsNew) return { action: "rebuild", reason };
      return constrain(planCatchUp(conversation.record, reason), conversation.record, this.#constraints);
    }
    if (!this.#agentIsNew && mayBeStaleState(error.code)) return { action: "rebuild", reason };
    throw error;
  }

  async #conclude(conversation: Conversation, parked: boolean): Promise<EndEvent> {
    const { conversations } = this.#context;
    const reply = this.#reply.mark();
    this.#save(conversation, parked ? { reply } : { reply, kept: this.#history.length, rebuilding: false });
    // Also at each turn's end, since the step that made this agent may not have got this far.
    if (this.#history.hasSession && (this.#agentIsNew || !parked)) void conversations.retireIdle(conversation.key);
    if (!parked) {
      await this.#letGo();
      return this.#reply.end("stop");
    }
    this.#conversation = undefined;
    conversation.output = this.#reply.events;
    conversations.park(conversation);
    return this.#reply.end("tool-calls");
  }

  #interrupt(): void {
    const reply = this.#reply;
    if (this.#conversation && reply.hasOutput) this.#save(this.#conversation, { reply: reply.markAborted() });
    void this.#letGo();
    this.#stop.abort("interrupted");
  }

  async #letGo(): Promise<void> {
    const conversation = this.#conversation;
    this.#conversation = undefined;
    if (conversation) await this.#context.conversations.letGo(conversation);
  }

  /** Called before Cursor is sent anything, so that a crash never leaves it knowing more than the record says. */
  #save(conversation: Conversation, change: Partial<ConversationRecord>): void {
    const seen = this.#history.length;
    conversation.record = { ...conversation.record, seen, digest: this.#history.digest(seen), ...change };
    conversation.claim.save(conversation.record);
  }

  #isOpening(): boolean {
    return this.#history.messages.every((message) => message.role === "user");
  }

  #logPlan(plan: Plan, conversation: Conversation): void {
    const starts = plan.action === "rebuild" && this.#isOpening();
    this.#context.log("info", "step", {
      action: starts ? "start" : plan.action,
      reason: starts ? "the history holds no reply yet" : plan.reason,
      session: this.#request.sessionId,
      agent: conversation.claim.agent.id,
      model: this.#request.model.id,
      messages: this.#history.length,
    });
  }
}
