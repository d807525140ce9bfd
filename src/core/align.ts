// Lays a history over what an agent was sent, to find how far the two agree, and whether they are one conversation.
//
// Identity is proved, never guessed. Proof is the host's own name for the history, a call id of ours, or a long reply
// that no other conversation was given. Without proof nothing may differ at all. With it, edits.ts says what may.
//
//   sent:  "Read the record" + reminder A, "OK"          no proof, and the reminders differ,
//   now:   "Read the record" + reminder B, "OK", "Next"  so this is another conversation
import type { Checkpoint, ConversationRecord, Extras, MessageMark, ReplyMark, Traits } from "../contract/records.ts";
import { UNKNOWN_BRIEFING } from "../contract/records.ts";
import type { Message } from "../contract/step.ts";
import { type Addition, type Changes, compareInputs, compareReply, type InputMark, isAbortedReply } from "./edits.ts";
import type { History } from "./history.ts";
import { isEmptyReply, isOwnCallId, isReminder, lastingParts, linesOf, remindersIn } from "./marks.ts";

/** A host that has dropped a note this many times running is in the habit of doing so. */
const HABIT = 2;

/** What shows, beside a history's own call ids, that it belongs to an agent. */
export interface Evidence {
  isNamed(thread: string | undefined): boolean;
  isUnique(reply: ReplyMark): boolean;
  /** The id of the request's instructions and tools. */
  briefing: string;
}

/** What an agent was sent from one checkpoint on: a later checkpoint, or an open turn. */
interface Stretch extends Traits, Extras {
  marks: MessageMark[];
  reply?: ReplyMark;
  isStop?: boolean;
  known: string[];
}

/** How a history fits a stretch and all that came before it. */
interface Fit {
  parent?: Reached;
  /** The index after the last message that was marked, which is where the reply belongs. */
  end: number;
  /** The reminders and changes in this stretch alone, whether or not the model was told of them. */
  additions: Addition[];
  /** How much the host has removed or changed up to here. Of two branches that fit, the one with less wins. */
  changes: number;
  /** The shapes of notes that are gone although the host is not yet known to drop them. Each one is an edit. */
  unexcused: string[];
  droppedClosingNote: boolean;
  identity: "proven" | "exact" | "doubtful";
}

/** A checkpoint that the history goes through. */
export interface Reached extends Fit {
  checkpoint: Checkpoint;
  /** The index of the first message that the checkpoint does not cover. */
  next: number;
}

/** An agent's record, with its positions counted in the present history. */
export interface Aligned {
  record: ConversationRecord;
  /** What the messages of its finished turns have gained, and no checkpoint was told. */
  additions: Addition[];
  /** What the messages of its open turn have gained, whether or not that was told. */
  turnAdditions: Addition[];
  /** How much the host has removed or changed. */
  changes?: number;
  /** The last message that the agent was sent was a user message, and it is gone. So this host adds notes for one request. */
  droppedClosingNote?: boolean;
}

/** One agent's checkpoints and record, laid over a history. */
export class Alignment {
  /** The habits that the host has, if its latest edit only dropped notes. They go to whichever agent serves the step. */
  habits?: Traits["habits"];
  readonly #history: History;
  readonly #evidence: Evidence;
  readonly #reached = new Map<string, Reached>();
  readonly #lastReplyAt: number;

  constructor(history: History, checkpoints: Checkpoint[], evidence: Evidence) {
    this.#history = history;
    this.#evidence = evidence;
    this.#lastReplyAt = history.messages.findLastIndex(({ role }) => role === "assistant");
    for (const checkpoint of checkpoints) this.#follow(checkpoint);
  }

  /** The checkpoint that covers the most of the history. */
  get deepest(): Reached | undefined {
    let best: Reached | undefined;
    for (const each of this.#reached.values()) {
      const isBetter = !best || each.next > best.next || (each.next === best.next && each.changes <= best.changes);
      if (isBetter && each.identity !== "doubtful") best = each;
    }
    return best;
  }

  /** Undefined unless the agent can go on from its latest state. */
  alignRecord(record: ConversationRecord): Aligned | undefined {
    const history = this.#history;
    const checkpoint = record.state === "idle" ? record.checkpoint : record.turn.checkpoint;
    const latest = checkpoint === undefined ? undefined : this.#reached.get(checkpoint);
    if (checkpoint !== undefined && !latest) return undefined;
    const at = (seen: number): ConversationRecord => ({ ...record, seen, digest: history.digest(seen) });
    const additions = latest ? untoldAt(latest) : [];
    if (record.state === "idle" && latest) {
      return latest.identity === "doubtful"
        ? undefined
        : { record: at(latest.end), additions, turnAdditions: [], changes: latest.changes };
    }
    if (record.state === "idle" || !record.turn.marks) {
      const { seen, digest } = record;
      const isSame = history.digest(seen) === digest || history.firstReleaseDigest(seen) === digest;
      return isSame ? { record: at(record.seen), additions, turnAdditions: [] } : undefined;
    }
    const { turn } = record;
    const reply = record.state === "running" ? undefined : record.reply;
    const known = turn.deliveries.flatMap((each) => each.known);
    const stretch = { ...record, ...extrasOf(turn.deliveries), marks: record.turn.marks, reply, known };
    const fit = this.#fit(stretch, latest, (message) =>
      reply && record.state === "aborted"
        ? isAbortedReply(message, reply, history.isCodingTool)
        : reply !== undefined && compareReply(message, reply, history.isCodingTool) !== undefined,
    );
    if (!fit || fit.unexcused.length > 0 || fit.identity === "doubtful" || !this.#keeps(stretch, fit)) return undefined;
    // An agent that began before there were checkpoints has marks for the whole history, and keeps its own count.
    const kept = latest?.next ?? Math.min(turn.kept, fit.end);
    const aligned = { ...at(fit.end), turn: { ...turn, kept } } as ConversationRecord;
    const { changes, droppedClosingNote } = fit;
    return { record: aligned, additions, turnAdditions: fit.additions, changes, droppedClosingNote };
  }

  #follow(checkpoint: Checkpoint): void {
    const { messages, isCodingTool, length } = this.#history;
    const { reply } = checkpoint;
    const parent = checkpoint.parent === undefined ? undefined : this.#reached.get(checkpoint.parent);
    if (checkpoint.parent !== undefined && !parent) return;
    const fit = this.#fit(checkpoint, parent, (message) => compareReply(message, reply, isCodingTool) !== undefined);
    if (!fit || fit.unexcused.length > 0) return;
    const inReply = compareReply(messages[fit.end], reply, isCodingTool);
    const hasReply = inReply !== undefined;
    if (!isCodingTool && inReply?.some(({ replaces }) => replaces)) return;
    // Hosts drop an empty reply. Only a further message shows that it was accepted, and is not being asked for again.
    if (!hasReply && !(isEmptyReply(reply) && length > fit.end)) return;
    if (!hasReply && messages[fit.end]?.role === "assistant" && fit.identity !== "proven") return;
    if (!this.#keeps(checkpoint, fit)) return;
    const next = skipAbandoned(messages, fit.end + Number(hasReply), reply);
    this.#reached.set(checkpoint.id, { ...fit, checkpoint, next });
  }

  #fit(stretch: Stretch, parent: Reached | undefined, isReply: (message?: Message) => boolean): Fit | undefined {
    const { messages, project, isCodingTool } = this.#history;
    const start = parent?.next ?? 0;
    const match = stretch.project === project ? matchMarks(this.#history, start, stretch, isReply) : undefined;
    if (!match) return undefined;
    const { end, count, droppedClosingNote } = match;
    const { reply, reminders: sent, habits = {} } = stretch;
    const inReply = (reply && compareReply(messages[end], reply, isCodingTool)) ?? [];
    const present = remindersIn(messages.slice(start, end));
    const hasGained = sent !== undefined && [...present.keys()].some((id) => !sent.includes(id));
    // A reminder that the history still has anywhere has only moved.
    const hasLost = sent?.some((id) => !this.#history.hasReminder(id)) ?? false;
    const reminders = [...(sent ? present : [])].map(([id, part]) => ({ id, content: [part], isReminder: true }));
    const additions = [...match.additions, ...inReply, ...reminders];

    const unexcused = match.notes.filter((shape) => (habits[shape] ?? 0) < HABIT);
    if (unexcused.length > 0 && end === this.#lastReplyAt) {
      const counted = unexcused.map((shape) => [shape, (habits[shape] ?? 0) + 1]);
      this.habits = { ...settledHabits(habits), ...Object.fromEntries(counted) };
    }
    const isSameBriefing = stretch.known.every((id) => id === this.#evidence.briefing || id === UNKNOWN_BRIEFING);
    const isExact = count + match.additions.length + inReply.length === 0 && !hasGained && !hasLost && isSameBriefing;
    let identity = parent?.identity ?? "exact";
    // Conversations may share a proven start, so an earlier proof does not cover one reminder in the place of another.
    if ((identity === "exact" && !isExact) || (hasLost && hasGained)) identity = "doubtful";
    if (this.#proves(stretch, isReply(messages[end]))) identity = "proven";
    const changes = (parent?.changes ?? 0) + count + inReply.length;
    return { parent, end, additions, changes, unexcused, droppedClosingNote, identity };
  }

  /** Whether the history still has all the changes that the model was told of. */
  #keeps({ amendments = [] }: Extras, fit: Fit): boolean {
    return this.#history.isCodingTool || amendments.every((id) => hasAddition(fit, id));
  }

  #proves({ thread, marks, reply }: Stretch, hasReply: boolean): boolean {
    if (this.#evidence.isNamed(thread)) return true;
    if (marks.some((mark) => mark.role === "assistant" && mark.calls.some(isOwnCallId))) return true;
    return hasReply && reply !== undefined && (reply.calls.length > 0 || this.#evidence.isUnique(reply));
  }
}

/** Only what the host did often enough to be a habit. */
export function settledHabits(habits: Traits["habits"] = {}): Traits["habits"] {
  return Object.fromEntries(Object.entries(habits).filter(([, times]) => times >= HABIT));
}

export function extrasOf(all: Extras[]): Extras {
  const join = (key: keyof Extras): string[] => [...new Set(all.flatMap((each) => each[key] ?? []))];
  return all.length === 0 ? {} : { reminders: join("reminders"), amendments: join("amendments") };
}

/** The additions that none of these was sent, each of them once. */
export function untold(additions: Addition[], sent: Extras[]): Addition[] {
  const { reminders = [], amendments = [] } = additions.length > 0 ? extrasOf(sent) : {};
  const told = new Set([...reminders, ...amendments]);
  return additions.filter(({ id }) => !told.has(id) && told.add(id));
}

/** What the history has gained up to a checkpoint, and its model has not been told. */
export function untoldAt(reached: Reached): Addition[] {
  const path = pathTo(reached);
  return untold(
    path.flatMap(({ additions }) => additions),
    path.map(({ checkpoint }) => checkpoint),
  );
}

/** From the first checkpoint to this one. */
export function pathTo(reached: Reached): Reached[] {
  const path: Reached[] = [];
  for (let each: Reached | undefined = reached; each; each = each.parent) path.push(each);
  return path.reverse();
}

function hasAddition(fit: Fit, id: string): boolean {
  for (let each: Fit | undefined = fit; each; each = each.parent) {
    if (each.additions.some((addition) => addition.id === id)) return true;
  }
  return false;
}

/** The host's record of a call that was announced and never made. */
export function isAbandonedResult(message: Message | undefined, reply: ReplyMark): boolean {
  return message?.role === "tool" && reply.abandoned.includes(message.callId);
}

export function skipAbandoned(messages: Message[], from: number, reply: ReplyMark): number {
  let index = from;
  while (isAbandonedResult(messages[index], reply)) index++;
  return index;
}

/** Finds marked messages in the history. `isReply` knows the reply that came after the last of them. */
export function matchMarks(
  { messages, isCodingTool }: History,
  start: number,
  { marks, amendments = [], isStop }: Pick<Stretch, "marks" | "amendments" | "isStop">,
  isReply: (message?: Message) => boolean,
): (Changes & { end: number }) | undefined {
  const total = { end: start, additions: [] as Addition[], count: 0, notes: [] as string[], droppedClosingNote: false };
  const add = (changes: Changes, end: number): void => {
    total.additions.push(...changes.additions);
    total.notes.push(...changes.notes);
    Object.assign(total, { end, count: total.count + changes.count, droppedClosingNote: changes.droppedClosingNote });
  };
  let inputs: InputMark[] = [];
  for (const mark of marks) {
    if (mark.role !== "assistant") {
      inputs.push(mark);
      continue;
    }
    const at = nextReply(messages, total.end);
    const changes = compareInputs(messages.slice(total.end, at), inputs, isCodingTool);
    const inReply = compareReply(messages[at], mark, isCodingTool);
    // A call that was changed before it ran was reported with its result. A later change takes something away.
    const takesAway = inReply?.some(({ id, replaces }) => replaces && !isCodingTool && !amendments.includes(id));
    if (!changes || !inReply || takesAway) return undefined;
    add({ ...changes, additions: [...changes.additions, ...inReply] }, at + 1);
    inputs = [];
  }
  const at = nextReply(messages, total.end);
  const answered = isReply(messages[at]) && compareInputs(messages.slice(total.end, at), inputs, isCodingTool);
  // With no reply after them, the messages were not answered, so whatever differs in them is the user's doing.
  const end = answered ? at : endOfInputs(messages, total.end, inputs);
  const last = answered || compareInputs(messages.slice(total.end, end), inputs, isCodingTool);
  if (!last || (!answered && !isStop && last.count > 0)) return undefined;
  add(last, end);
  return total;
}

function nextReply(messages: Message[], from: number): number {
  let index = from;
  while (index < messages.length && messages[index]?.role !== "assistant") index++;
  return index;
}

/** The index after as many lines and results as were marked. */
function endOfInputs(messages: Message[], from: number, marks: InputMark[]): number {
  const isByPart = marks.some((mark) => mark.role === "user" && mark.isByPart);
  let left = marks.reduce((sum, mark) => sum + (mark.role === "user" ? mark.parts.length : 1), 0);
  let index = from;
  for (let next = messages[index]; left > 0 && next && next.role !== "assistant"; next = messages[++index]) {
    left -= next.role === "tool" ? 1 : (isByPart ? lastingParts : linesOf)(next.content).length;
  }
  const replyAt = nextReply(messages, index);
  return replyAt < messages.length && messages.slice(index, replyAt).every(isReminder) ? replyAt : index;
}
