import { randomBytes } from "node:crypto";
import type { Constraints, Origin, Prompt, ResolvedRequest } from "../contract/ports.ts";
import type { AgentAddress, AgentStart, Checkpoint, Claim, ConversationRecord } from "../contract/records.ts";
import { type OutputEvent, textOf } from "../contract/step.ts";
import type { History } from "./history.ts";
import { LiveRun } from "./live-run.ts";
import { isAtRest, type Plan } from "./plan.ts";
import type { Reply } from "./reply.ts";
import type { RunContext } from "./run-context.ts";

/** What a step brings to the turn. The turn keeps none of it, so a parked turn does not keep the history in memory. */
export interface StepInput {
  context: RunContext;
  request: ResolvedRequest;
  history: History;
  constraints: Constraints;
  /** True if the backend keeps checkpoints. It goes on doing so when this process has stopped using them, for the next one. */
  keepsCheckpoints: boolean;
}

type SendPlan = Exclude<Plan, { action: "repeat" | "continue" }>;

const newCheckpointId = (): string => randomBytes(8).toString("hex");

/**
 * The steps from a user's message to the answer, on one agent. A turn holds the claim on that agent from its first step
 * until it closes, and nothing holds the claim at any other time.
 *
 * It is `active` during a step, `parked` between steps while the host runs tools, and `closing` once it has finished,
 * failed or been released. The record is saved before Cursor is sent anything, so that a crash never leaves Cursor
 * knowing more than the record says.
 */
export class Turn {
  readonly key: string;
  state: "active" | "parked" | "closing" = "active";
  record: ConversationRecord;
  run?: LiveRun;
  /** The parked step's output, for a host that asks again. */
  output: OutputEvent[] = [];
  /** Delete the agent when the turn closes, rather than keep it for later. */
  discard = false;
  /** Resolves once the claim has been given up. */
  readonly closed: Promise<void>;
  readonly #claim: Claim;
  readonly #closed = Promise.withResolvers<void>();
  #closing?: Promise<void>;
  #changedBeforeRun = false;
  /** The name under which the backend keeps the state in which the present run ends. */
  #nextCheckpoint = "";

  constructor(key: string, claim: Claim, record: ConversationRecord) {
    this.key = key;
    this.#claim = claim;
    this.record = record;
    this.closed = this.#closed.promise;
  }

  get agent(): AgentAddress {
    return this.#claim.agent;
  }

  /** True once one of Cursor's own tools may have changed a file in this turn. A retry could then repeat the change. */
  get hasChangedThings(): boolean {
    return this.#changedBeforeRun || (this.run?.hasChangedThings ?? false);
  }

  /** Starts a run that sends the messages from `plan.from` on. Any earlier run must have been stopped. */
  send(step: StepInput, plan: SendPlan, prompt: Prompt, origin: Origin): LiveRun {
    const { history } = step;
    const from = "from" in plan ? plan.from : 0;
    const start: Partial<AgentStart> = {};
    let { checkpoint } = this.record;
    if ("path" in plan) {
      checkpoint = plan.path.at(-1)?.id;
      start.from = { home: plan.source.home, checkpoint };
      if (plan.action === "fork") this.#claim.addCheckpoints(plan.path);
    } else if (this.#mustDropUnfinished(step)) {
      start.from = { home: this.agent.home, checkpoint };
    } else if (checkpoint === undefined && this.record.reply && isAtRest(this.record)) {
      checkpoint = this.#adopt(step, this.record.reply);
      if (step.keepsCheckpoints) start.checkpointBefore = checkpoint;
    }
    // A new message opens a new turn, unless it was typed while the run was parked.
    const isSameTurn = !history.messages.slice(this.record.seen, history.length).some(({ role }) => role === "user");
    const hadChanged = this.hasChangedThings || (isSameTurn && this.record.changedThings === true);
    this.#changedBeforeRun = hadChanged && plan.action === "catch-up";
    this.run = undefined;
    this.#save(history, {
      kept: from,
      checkpoint,
      unfinished: { marks: history.marks(checkpoint === undefined ? 0 : from), project: history.project },
      rebuilding: plan.action === "rebuild" && !history.isOpening,
      rewinding: "path" in plan || this.record.rewinding,
      reply: undefined,
    });
    return this.#start(step, prompt, origin, { ...start, hasHistory: from > 0 });
  }

  /** Starts a further run within the step, for messages that the finished run did not take. */
  sendOn(step: StepInput, prompt: Prompt, origin: Origin): LiveRun {
    this.#changedBeforeRun = this.hasChangedThings;
    return this.#start(step, prompt, origin, { hasHistory: true });
  }

  resume({ history, request }: StepInput, plan: Extract<Plan, { action: "continue" }>): void {
    const marks = [...(this.record.unfinished?.marks ?? []), ...history.marks(this.record.seen)];
    this.#save(history, { unfinished: { marks, project: history.project }, reply: undefined });
    this.run?.resume(plan.results, textOf(plan.steered.flatMap(({ content }) => content)), request.instructions);
  }

  /** Records a reply that ends in calls or at a card. */
  noteCalls({ history }: StepInput, reply: Reply): void {
    this.#save(history, { reply: reply.mark() });
    this.output = reply.events;
  }

  noteAbort({ history, constraints }: StepInput, reply: Reply): void {
    // Without checkpoints, each further abort would leave this agent with one more copy of the history.
    const hasTranscript = !constraints.canRewind && this.record.kept === 0 && history.hasAnswerFrom(0);
    this.#save(history, { reply: reply.markAborted(), rebuilding: this.record.rebuilding || hasTranscript });
  }

  /** Records the answer, and with it a checkpoint. */
  noteAnswer({ history, keepsCheckpoints }: StepInput, answer: Reply): void {
    const { checkpoint: parent, unfinished, binding } = this.record;
    const reply = answer.mark();
    const id = this.#nextCheckpoint;
    const marks = unfinished?.marks ?? [];
    this.#claim.addCheckpoints([{ id, parent, marks, reply, project: history.project, binding }]);
    if (keepsCheckpoints && !history.isSideRequest) this.#claim.index(history.searchTerms);
    this.#save(history, { reply, kept: history.length, checkpoint: id, unfinished: undefined, rebuilding: false });
  }

  /** Stops the run and gives up the claim. If the run does not stop in time, this resolves and the claim stays until it does. */
  close(): Promise<void> {
    this.state = "closing";
    this.#closing ??= this.#stopAndRelease();
    return this.#closing;
  }

  async #stopAndRelease(): Promise<void> {
    const { run } = this;
    const release = (isFree: boolean): void => {
      if (this.discard || !isFree) this.#claim.remove();
      else {
        if (this.record.unfinished) this.#write(this.record);
        this.#claim.release();
      }
      this.#closed.resolve();
    };
    if (!run || (await run.cancel())) release(true);
    else void run.stop().then(release);
  }

  /**
   * A catch-up sends the unfinished turn again, so the agent first goes back to the turn's start and holds it only once.
   * But what Cursor did with its own tools is in no history, so there the agent keeps what it has.
   */
  #mustDropUnfinished({ request, constraints }: StepInput): boolean {
    const { record } = this;
    const hasStart = record.checkpoint !== undefined || record.kept === 0;
    if (!constraints.canRewind || record.seen === 0 || isAtRest(record) || !hasStart) return false;
    return !request.cursorTools || record.rewinding === true;
  }

  /** An agent stored before there were checkpoints gets its first one, so that the coming turn can be undone. */
  #adopt({ history }: StepInput, reply: Checkpoint["reply"]): string {
    const { seen, binding } = this.record;
    const id = newCheckpointId();
    this.#claim.addCheckpoints([{ id, marks: history.marks(0, seen), reply, project: history.project, binding }]);
    return id;
  }

  #start(step: StepInput, prompt: Prompt, origin: Origin, start: Omit<AgentStart, keyof AgentAddress>): LiveRun {
    this.#nextCheckpoint = newCheckpointId();
    const agent = {
      ...this.agent,
      ...start,
      ...(step.keepsCheckpoints && { checkpointAfter: this.#nextCheckpoint }),
    };
    this.run = new LiveRun(step.context, step.request, { prompt, origin, agent });
    return this.run;
  }

  #save(history: History, change: Partial<ConversationRecord>): void {
    this.#write({ ...this.record, seen: history.length, digest: history.digest(history.length), ...change });
  }

  #write(record: ConversationRecord): void {
    const rewinding = (record.rewinding && !this.run?.hasReplied) || undefined;
    const changedThings = (record.unfinished && this.hasChangedThings) || undefined;
    this.record = { ...record, rewinding, changedThings };
    this.#claim.save(this.record);
  }
}
