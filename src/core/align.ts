// Lays a history over what an agent was sent, to find how far the two agree.
//
// This is the one rule about what is not an edit. Where a reply is still there, the host may have dropped any part or
// message that came before it, or blanked a result. Cursor just keeps the longer form. Everything else is an edit:
// words that were changed or added, and messages that were dropped together with their reply.
import type { Checkpoint, ConversationRecord, MessageMark, ReplyMark } from "../contract/records.ts";
import type { Message } from "../contract/step.ts";
import type { History } from "./history.ts";
import { compare, isAbortedReply, isEmptyReply, isReminder, isReply, type Leniency } from "./marks.ts";

/** A checkpoint that the history goes through. */
export interface Reached {
  checkpoint: Checkpoint;
  parent?: Reached;
  /** The index of the checkpoint's reply, and of the first message that the checkpoint does not cover. */
  replyAt: number;
  next: number;
  /** How many messages up to here the host has shortened or dropped. Of two branches that fit, the one with fewer wins. */
  shortened: number;
}

/** An agent's record, with its positions counted in the present history. */
export interface Aligned {
  record: ConversationRecord;
  /** The last message that the agent was sent was a user message, and it is gone. So this host adds notes for one request. */
  droppedClosingNote?: boolean;
}

interface Match {
  /** The index after the last message that was matched. */
  end: number;
  shortened: number;
  /** Something was shortened after the last reply, which is harmless only if the next reply is still there. */
  needsReply: boolean;
  droppedClosingNote: boolean;
}

/** The checkpoints, by id, whose whole path from the start of the conversation is in the history. */
export function findReached(history: History, checkpoints: Checkpoint[], leniency: Leniency): Map<string, Reached> {
  const reached = new Map<string, Reached>();
  for (const checkpoint of checkpoints) {
    const parent = checkpoint.parent === undefined ? undefined : reached.get(checkpoint.parent);
    if ((checkpoint.parent !== undefined && !parent) || checkpoint.project !== history.project) continue;
    const match = matchMarks(history.messages, parent?.next ?? 0, checkpoint.marks, leniency);
    if (!match) continue;
    const { reply } = checkpoint;
    const hasReply = isReply(history.messages[match.end], reply, leniency);
    // Hosts drop an empty reply. Only a further message shows that it was accepted, and is not being asked for again.
    const acceptedEmpty = isEmptyReply(reply) && !match.needsReply && history.length > match.end;
    if (!hasReply && !acceptedEmpty) continue;
    const next = skipAbandoned(history.messages, match.end + Number(hasReply), reply);
    const shortened = (parent?.shortened ?? 0) + match.shortened;
    reached.set(checkpoint.id, { checkpoint, parent, replyAt: match.end, next, shortened });
  }
  return reached;
}

/** From the first checkpoint to this one. */
export function pathTo(reached: Reached): Checkpoint[] {
  const path: Checkpoint[] = [];
  for (let each: Reached | undefined = reached; each; each = each.parent) path.push(each.checkpoint);
  return path.reverse();
}

/** For a history whose digest differs from the record's. Undefined unless the difference is harmless. */
export function alignRecord(
  history: History,
  record: ConversationRecord,
  reached: Map<string, Reached>,
  leniency: Leniency,
): Aligned | undefined {
  const latest = record.checkpoint === undefined ? undefined : reached.get(record.checkpoint);
  const at = (seen: number, kept: number): ConversationRecord => ({
    ...record,
    seen,
    kept,
    digest: history.digest(seen),
  });
  const { unfinished, reply } = record;
  if (!unfinished) return latest && { record: at(latest.replyAt, latest.replyAt) };
  if ((!latest && record.kept > 0) || unfinished.project !== history.project) return undefined;

  const match = matchMarks(history.messages, latest?.next ?? 0, unfinished.marks, leniency);
  if (!match) return undefined;
  const isStillThere = reply?.aborted ? isAbortedReply : isReply;
  const hasReply = reply && !isEmptyReply(reply) && isStillThere(history.messages[match.end], reply, leniency);
  if (match.needsReply && !hasReply) return undefined;
  return { record: at(match.end, latest?.next ?? 0), droppedClosingNote: match.droppedClosingNote };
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

function matchMarks(messages: Message[], start: number, marks: MessageMark[], leniency: Leniency): Match | undefined {
  const match = { end: start, shortened: 0, needsReply: false, droppedClosingNote: false };
  for (const mark of marks) {
    const index = skipReminders(messages, match.end);
    const verdict = compare(messages[index], mark, leniency);
    if (verdict === "different" && mark.role === "assistant") return undefined;
    // Any other message that differs is taken to have been dropped. If it was edited instead, the edited message stays
    // in the way, and the next reply is not found.
    if (verdict !== "different") match.end = index + 1;
    if (verdict !== "same") match.shortened++;
    match.needsReply = mark.role !== "assistant" && (match.needsReply || verdict !== "same");
    match.droppedClosingNote = mark.role === "user" && verdict === "different";
  }
  const replyAt = skipReminders(messages, match.end);
  return messages[replyAt]?.role === "assistant" ? { ...match, end: replyAt } : match;
}

function skipReminders(messages: Message[], from: number): number {
  let index = from;
  while (isReminder(messages[index])) index++;
  return index;
}
