// Says which state of an agent a new run starts from, and which messages it has to be sent for that reason.
import type {
  AgentAddress,
  AgentStart,
  ConversationRecord,
  OpenRecord,
  MessageMark,
  OpenTurn,
  Traits,
} from "../contract/records.ts";
import type { StoppedTurn } from "../contract/ports.ts";
import type { Message } from "../contract/step.ts";
import { type Aligned, extrasOf, settledHabits, untold } from "./align.ts";
import { afterCompaction } from "./briefing.ts";
import type { Addition } from "./edits.ts";
import type { History } from "./history.ts";
import { callsOf, isEmptyReply } from "./marks.ts";
import { type Plan, rebuildAgain } from "./plan.ts";
import type { PromptKind } from "./prompt.ts";
import type { StepInput } from "./run-context.ts";
import { describeStop, excerptOf, findRemainder, knownAfter, type Stop } from "./stopped-turn.ts";

export interface RunStart {
  /** The open turn with all of the history marked, as it stands before this run's prompt is delivered. */
  turn: OpenTurn;
  traits: Pick<Traits, "rule" | "habits">;
  from?: AgentStart["from"];
  /** Describes the state that the run starts from, if that is worth keeping so that the coming turn can be undone. */
  before?: Stop;
  hasHistory: boolean;
  kind: PromptKind;
  /** Those that were sent in an earlier step, and then those that were not. */
  restated: Message[];
  fresh: Message[];
  /** What the model is told beside the messages: the additions, and the difference from these briefings. */
  additions: Addition[];
  known: string[];
}

const open = (history: History, turn: Pick<OpenTurn, "checkpoint" | "kept" | "known" | "start">): OpenTurn => ({
  ...turn,
  marks: history.marks(turn.checkpoint === undefined ? 0 : turn.kept),
  deliveries: [],
});

export function startAnew(history: History, briefing: string): RunStart {
  const known = [briefing];
  const turn = open(history, { kept: 0, known, start: history.isOpening ? "latest" : "transcript" });
  const messages = { restated: [], fresh: history.slice(0) };
  return { turn, traits: { rule: briefing }, hasHistory: false, kind: "rebuild", ...messages, additions: [], known };
}

/** From the end of a turn: the agent's latest, or with a `source`, any checkpoint. */
export function startAfter(
  history: History,
  end: Pick<Traits, "rule" | "habits"> & { checkpoint?: string; known: string[] },
  { from, additions, source }: { from: number; additions: Addition[]; source?: AgentAddress },
): RunStart {
  const { checkpoint, known } = end;
  return {
    turn: open(history, { checkpoint, kept: from, known, start: source ? "rewind" : "latest" }),
    traits: { rule: end.rule, habits: settledHabits(end.habits) },
    from: source && { home: source.home, checkpoint },
    hasHistory: true,
    kind: "catch-up",
    restated: [],
    fresh: history.slice(from),
    additions,
    known,
  };
}

export function startAtCheckpoint(history: History, plan: Extract<Plan, { action: "rewind" | "fork" }>): RunStart {
  const last = plan.path.at(-1);
  const start = startAfter(history, { ...last, checkpoint: last?.id, known: last?.known ?? [] }, plan);
  if (!last?.isStop) return start;
  // Cursor will close the calls that were open there as interrupted, so they are restated beside their results.
  const reply = history.messages.slice(0, plan.from).findLast((message) => message.role === "assistant");
  const calls = reply && last.reply.calls.length > 0 ? callsOf(reply).map(excerptOf) : [];
  return { ...start, kind: "remainder", restated: calls.length > 0 ? [{ role: "assistant", content: calls }] : [] };
}

/** Brings an agent with no run up to date, or says that it has to be rebuilt. `sentBefore` counts earlier steps' messages. */
export async function startCatchUp(
  step: StepInput,
  agent: AgentAddress,
  aligned: Aligned,
  plan: Extract<Plan, { action: "catch-up" }> & { sentBefore: number },
): Promise<RunStart | Plan> {
  const { request, history, briefing, constraints } = step;
  const { record, additions } = aligned;
  if (record.state === "idle") return startAfter(history, record, { from: plan.from, additions });
  const { checkpoint, kept, start } = record.turn;
  const hasStart = checkpoint !== undefined || kept === 0;
  const stopped = plan.mustGoBack ? undefined : await readStoppedTurn(step, agent, record);
  const atStop = stopped && startAtStop(history, { ...aligned, record }, stopped, plan.sentBefore);
  if (atStop) return atStop;
  if (start === "transcript") return rebuildAgain(plan);
  // What Cursor did with its own tools is in no history, so there the agent keeps what it has.
  const goesBack = constraints.canRewind && hasStart && (!request.cursorTools || start === "rewind" || plan.mustGoBack);
  const again = startTurnAgain(history, { ...aligned, record }, plan.sentBefore, goesBack ? agent.home : undefined);
  if (!goesBack || checkpoint !== undefined) return again;
  // An agent that goes back to the empty state reads its rule afresh.
  const known = [briefing.id];
  return { ...again, turn: { ...again.turn, known }, traits: { ...again.traits, rule: briefing.id }, known };
}

async function readStoppedTurn(
  step: StepInput,
  agent: AgentAddress,
  { turn }: OpenRecord,
): Promise<StoppedTurn | undefined> {
  const isReadable = turn.wasAccepted && (turn.checkpoint !== undefined || turn.kept === 0);
  return isReadable ? step.context.backend.readStoppedTurn?.(agent, turn.checkpoint, step.request.apiKey) : undefined;
}

/** The state in which an agent's run was stopped after tool work, if that can be kept as a checkpoint. */
export async function readStop(
  step: StepInput,
  agent: AgentAddress,
  record: ConversationRecord,
): Promise<Stop | undefined> {
  // Without the history, a result that Cursor has cannot be told from its note that the run failed.
  if (record.state === "idle" || record.state === "running") return undefined;
  const hasWork = record.state === "called" || record.turn.deliveries.length > 1;
  const stopped = hasWork ? await readStoppedTurn(step, agent, record) : undefined;
  return stopped && describeStop(record, stopped);
}

/** From where a stopped run had got to. */
function startAtStop(
  history: History,
  { record, additions, turnAdditions }: Aligned & { record: OpenRecord },
  stopped: StoppedTurn,
  sentBefore: number,
): RunStart | undefined {
  const marks = extendMarks(history, record);
  const remainder = findRemainder(history, record.turn, marks, stopped);
  if (!remainder) return undefined;
  const { deliveries, from } = remainder;
  const split = Math.max(from, sentBefore);
  const isNewTurn = history.messages.slice(split, history.length).some(({ role }) => role === "user");
  return {
    turn: { ...record.turn, marks, deliveries },
    traits: record,
    before: isNewTurn ? describeStop({ ...record, turn: { ...record.turn, deliveries } }, stopped) : undefined,
    hasHistory: true,
    kind: "remainder",
    restated: remainder.lacking(history.slice(from, split)),
    fresh: remainder.lacking(history.slice(split)),
    additions: untold([...additions, ...turnAdditions], deliveries),
    known: knownAfter(record, deliveries.at(-1) ?? record.turn, stopped),
  };
}

/**
 * Sends the whole open turn again. Given its `home`, the agent first goes back to the turn's start and so holds the turn
 * only once. Otherwise it keeps what it has, which may be any part of what it was sent.
 */
function startTurnAgain(
  history: History,
  { record, additions }: Aligned & { record: OpenRecord },
  sentBefore: number,
  home?: string,
): RunStart {
  const { checkpoint, kept, deliveries } = record.turn;
  const mayHold = home === undefined ? deliveries : [];
  const known = home === undefined ? afterCompaction(record, [record.turn, ...deliveries]) : record.turn.known;
  const split = Math.max(kept, sentBefore);
  // The reminders stay on record, so that the agent is never taken for that of a conversation without them.
  const { reminders = [] } = extrasOf(mayHold);
  const leftover = reminders.length > 0 ? [{ marks: 0, reminders, known }] : [];
  return {
    turn: { ...open(history, { checkpoint, kept, known, start: record.turn.start }), deliveries: leftover },
    traits: record,
    from: home === undefined ? undefined : { home, checkpoint },
    hasHistory: kept > 0,
    kind: "catch-up",
    restated: history.slice(kept, split),
    fresh: history.slice(split),
    additions,
    known,
  };
}

/** The turn's marks up to the history's end. The latest reply is marked as the model wrote it, since that is what it has. */
export function extendMarks(history: History, record: OpenRecord): MessageMark[] {
  const added = history.marks(record.seen);
  const isWhole = (record.state === "called" || record.state === "paused") && !isEmptyReply(record.reply);
  const marks =
    isWhole && added[0]?.role === "assistant" ? added.with(0, { role: "assistant", ...record.reply }) : added;
  return [...(record.turn.marks ?? []), ...marks];
}
