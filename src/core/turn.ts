import { randomBytes } from "node:crypto";
import type { Origin, Prompt } from "../contract/ports.ts";
import type {
  AgentAddress,
  AgentStart,
  AgentState,
  Checkpoint,
  Claim,
  ConversationRecord,
} from "../contract/records.ts";
import type { Delivery, OpenRecord, OpenTurn } from "../contract/records.ts";
import type { OutputEvent, ToolMessage } from "../contract/step.ts";
import { extrasOf } from "./align.ts";
import { afterCompaction, type ReadText, readBriefing, textsOf } from "./briefing.ts";
import type { History } from "./history.ts";
import { LiveRun } from "./live-run.ts";
import type { Reply } from "./reply.ts";
import type { StepInput } from "./run-context.ts";
import { extendMarks, type RunStart } from "./run-start.ts";
import { digestOfMessage } from "./stopped-turn.ts";

/** What a delivery tells the model beside the history's messages. */
export type Told = Pick<Delivery, "reminders" | "amendments" | "known">;

interface Sending {
  prompt: Prompt;
  origin: Origin;
  told: Told;
}

export const newCheckpointId = (): string => randomBytes(8).toString("hex");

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
  readonly readText: ReadText;
  /** Resolves once the claim has been given up. */
  readonly closed: Promise<void>;
  readonly #claim: Claim;
  readonly #closed = Promise.withResolvers<void>();
  #closing?: Promise<void>;
  #changedBeforeRun = false;
  /** The name under which the backend keeps the state in which the present run ends. */
  #nextCheckpoint = "";

  constructor(key: string, claim: Claim, record: ConversationRecord, readText: ReadText) {
    this.key = key;
    this.#claim = claim;
    this.record = record;
    this.readText = readText;
    this.closed = this.#closed.promise;
  }

  get agent(): AgentAddress {
    return this.#claim.agent;
  }

  /** True once one of Cursor's own tools may have changed a file in this turn. A retry could then repeat the change. */
  get hasChangedThings(): boolean {
    return this.#changedBeforeRun || (this.run?.hasChangedThings ?? false);
  }

  /** The record, with what the run has shown since it was saved. */
  update(): ConversationRecord {
    const { record, run } = this;
    if (record.state === "idle") return record;
    const { start, deliveries, wasAccepted } = record.turn;
    const last = run?.takeCompaction() && deliveries.at(-1);
    const turn: OpenTurn = {
      ...record.turn,
      start: start === "rewind" && run?.hasReplied ? "latest" : start,
      deliveries: last ? deliveries.with(-1, { ...last, known: afterCompaction(record, deliveries) }) : deliveries,
      wasAccepted: ((wasAccepted || run?.hasReplied) && !run?.wasCut) || undefined,
      changedThings: record.turn.changedThings || this.hasChangedThings || undefined,
    };
    this.record = { ...record, turn };
    return this.record;
  }

  addCheckpoint(checkpoint: Checkpoint): void {
    const { thread, binding, rule, habits } = this.record;
    this.#claim.addCheckpoints([{ ...checkpoint, thread, binding, rule, habits }]);
  }

  /** Makes this new agent a fork, with the checkpoints that lead to its start and the briefings that they name. */
  inherit(path: Checkpoint[], read: ReadText): void {
    this.#claim.addCheckpoints(path);
    this.#keepBriefings(
      path.flatMap(({ rule = "", known }) => [rule, ...known]),
      read,
    );
  }

  /** Starts a run. Any earlier run must have been stopped. */
  send(step: StepInput, start: RunStart, { prompt, origin, told }: Sending): LiveRun {
    const { history, briefing } = step;
    const { record } = this;
    let { turn, before } = start;
    // An agent stored before there were checkpoints gets its first one, from which the turn then descends.
    const needsFirst = record.state === "idle" && turn.checkpoint === undefined;
    if (needsFirst) before = { marks: history.marks(0, record.seen), reply: record.reply, known: record.known };
    const id = before && newCheckpointId();
    if (before && id) this.addCheckpoint({ ...before, id, project: history.project });
    if (needsFirst) turn = { ...turn, checkpoint: id, marks: history.marks(turn.kept) };
    const agent = {
      from: start.from,
      hasHistory: start.hasHistory,
      checkpointBefore: step.keepsCheckpoints ? id : undefined,
    };
    // A new message opens a new turn, unless it was typed while the run was parked.
    const isSameTurn = !history.messages.slice(record.seen, history.length).some(({ role }) => role === "user");
    const hadChanged =
      this.hasChangedThings || (isSameTurn && record.state !== "idle" && record.turn.changedThings === true);
    this.#changedBeforeRun = hadChanged && turn.start !== "rewind";
    this.run = undefined;
    this.#keepBriefings([briefing.id], briefing.or(this.readText));
    this.record = { ...record, rule: start.traits.rule, habits: start.traits.habits };
    this.#deliver(history, turn, { ...told, prompt: digestOfMessage(prompt.text) });
    return this.#start(step, prompt, origin, agent);
  }

  /** Starts a further run within the step, for messages that the finished run did not take. */
  sendOn(step: StepInput, { prompt, origin, told }: Sending): LiveRun {
    this.#deliver(step.history, this.#open().turn, { ...told, prompt: digestOfMessage(prompt.text) });
    this.#changedBeforeRun = this.hasChangedThings;
    return this.#start(step, prompt, origin, { hasHistory: true });
  }

  resume({ history, briefing }: StepInput, results: ToolMessage[], steer: string, told: Told): void {
    const record = this.#open();
    if (record.turn.deliveries.at(-1)?.known.at(-1) !== briefing.id) {
      this.#keepBriefings([briefing.id], briefing.or(this.readText));
    }
    const sent = { results: results.map(({ callId }) => callId), steer: steer ? digestOfMessage(steer) : undefined };
    this.#deliver(history, { ...record.turn, marks: extendMarks(history, record) }, { ...told, ...sent });
    this.run?.resume(results, steer);
  }

  /** Records a reply that ends in calls or at a card. */
  noteCalls({ history }: StepInput, reply: Reply): void {
    this.#save(history, { state: reply.isPaused ? "paused" : "called", turn: this.#open().turn, reply: reply.mark() });
    this.output = reply.events;
  }

  noteAbort({ history, constraints }: StepInput, reply: Reply): void {
    const { turn } = this.#open();
    // Without checkpoints, each further abort would leave this agent with one more copy of the history.
    const hasTranscript = !constraints.canRewind && turn.kept === 0 && history.hasAnswerFrom(0);
    this.#save(history, {
      state: reply.hasCalls ? "called" : "aborted",
      turn: hasTranscript ? { ...turn, start: "transcript" } : turn,
      reply: reply.hasCalls ? reply.mark() : reply.markAborted(),
    });
  }

  /** Records the answer, and with it a checkpoint. */
  noteAnswer({ history }: StepInput, answer: Reply): void {
    const { turn, project } = this.#open();
    const { checkpoint: parent, marks = [], deliveries } = turn;
    const [id, reply, known] = [this.#nextCheckpoint, answer.mark(), deliveries.at(-1)?.known ?? turn.known];
    this.addCheckpoint({ id, parent, marks, reply, known, project, ...extrasOf(deliveries) });
    if (!history.isSideRequest) this.#claim.index(history.searchTerms(reply));
    this.#save(history, { state: "idle", reply, checkpoint: id, known });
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
        if (run && this.record.state !== "idle") this.#claim.save(this.update());
        this.#claim.release();
      }
      this.#closed.resolve();
    };
    if (!run || (await run.cancel())) release(true);
    else void run.stop().then(release);
  }

  #open(): OpenRecord {
    const record = this.update();
    if (record.state === "idle") throw new Error("a turn went on after its answer");
    return record;
  }

  #keepBriefings(ids: string[], read: ReadText): void {
    for (const digest of new Set(ids.flatMap(textsOf))) {
      const text = read(digest);
      if (text !== undefined) this.#claim.keepText(digest, text);
    }
  }

  #start(step: StepInput, prompt: Prompt, origin: Origin, start: Omit<AgentStart, keyof AgentAddress>): LiveRun {
    const { briefing, keepsCheckpoints } = step;
    this.#nextCheckpoint = newCheckpointId();
    const agent = { ...this.agent, ...start, ...(keepsCheckpoints && { checkpointAfter: this.#nextCheckpoint }) };
    const rule =
      this.record.rule === briefing.id ? undefined : readBriefing(this.record.rule, briefing.or(this.readText));
    this.run = new LiveRun(step.context, step.request, { prompt, origin, agent, rule });
    return this.run;
  }

  #deliver(history: History, turn: OpenTurn, delivery: Omit<Delivery, "marks">): void {
    const deliveries = [...turn.deliveries, { ...delivery, marks: turn.marks?.length ?? 0 }];
    const changedThings = this.hasChangedThings || undefined;
    this.#save(history, { state: "running", turn: { ...turn, deliveries, changedThings } });
  }

  #save(history: History, state: AgentState): void {
    const { binding, rule, habits } = this.record;
    const { project, thread, messages } = history;
    const position = { seen: messages.length, digest: history.digest(messages.length) };
    this.record = { project, thread, binding, rule, habits, ...position, ...state };
    this.#claim.save(this.record);
  }
}
