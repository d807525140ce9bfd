// Decides what one agent would have to be sent to serve a history. search.ts then picks the agent that needs the least.
//
// The agent's record says how long the host's history was at its latest step, and what it replied. Three questions
// follow, in this order. Does the history still begin with what the agent was sent? Is the agent's reply next? And what
// comes after the reply? A "no" to either of the first two means that the user took something back, which this agent
// cannot forget. The plan is then `rebuild`, and stands only if no checkpoint can do better.
import type { Constraints } from "../contract/ports.ts";
import type { AgentAddress, Checkpoint, ConversationRecord, ReplyMark } from "../contract/records.ts";
import type { ContentPart, Message, ToolMessage, UserMessage } from "../contract/step.ts";
import { type Aligned, isAbandonedResult, skipAbandoned } from "./align.ts";
import type { History } from "./history.ts";
import { isAbortedReply, isEmptyReply, isReminder, isReply } from "./marks.ts";

export type Plan = { reason: string } & (
  | { action: "repeat" }
  /** `steered` are the messages that go into the run beside the results. */
  | { action: "continue"; results: ToolMessage[]; steered: UserMessage[] }
  /** `from` is the first message that the agent may lack. */
  | { action: "follow-up" | "catch-up"; from: number }
  /** `path` leads to the checkpoint of `source` that the run starts from. */
  | { action: "rewind" | "fork"; from: number; source: AgentAddress; path: Checkpoint[] }
  | { action: "rebuild" }
);

/** Whether a parked run can serve the request in hand. */
export interface Compatibility {
  alive: boolean;
  /** The same model, with the same parameters and in the same mode. */
  sameModel: boolean;
  sameTools: boolean;
  /** They have `drifted` if only a date or a small part has changed, which a note can tell the model. */
  instructions: "same" | "drifted" | "replaced";
  /** The run has been resumed before, so the history holds call ids of ours. */
  wasResumed: boolean;
}

export const NO_AGENT = "nothing usable is stored of this conversation";
export const OTHER_BINDING = "the backend, the model, the tool mode or the set of tools has changed";
const FROM_THE_USER = "[The message that follows came after this result, from the user's side of the conversation.]";

const isUser = (message: Message): message is UserMessage => message.role === "user";
const rebuild = (reason: string): Plan => ({ action: "rebuild", reason });

/** True if the agent's last run finished, so that it holds exactly what the record says. */
export function isAtRest({ reply }: ConversationRecord): boolean {
  return reply !== undefined && reply.calls.length === 0 && !reply.aborted && !reply.paused;
}

export function planStep(history: History, aligned: Aligned, parked?: Compatibility): Plan {
  const { record } = aligned;
  if (history.length < record.seen) return rebuild("the history is shorter than what Cursor was sent");
  if (history.digest(record.seen) !== record.digest) return rebuild("the history differs from what Cursor was sent");

  const { reply } = record;
  if (reply === undefined) return planCatchUp(record, "the last step did not finish");
  const next = history.messages[record.seen];
  const leniency = history.leniencyToward(history.key);
  // A reply that paused at a card may be empty, and then the same history asks for more of it.
  const nothingNew = history.length === record.seen && !reply.paused;
  if (reply.aborted) {
    // A host may keep an aborted reply or drop it. Only another reply in its place, or no new message, undoes it.
    const isReplaced = next?.role === "assistant" && reply.texts.length > 0 && !isAbortedReply(next, reply, leniency);
    if (nothingNew || isReplaced) return rebuild("the interrupted reply was undone");
    return planCatchUp(record, "the last step was aborted");
  }
  // Without a session, an equal history may be another conversation, unless it holds our own call ids.
  if (nothingNew && parked?.sameModel && parked.sameTools && (history.hasSession || parked.wasResumed)) {
    return { action: "repeat", reason: "the host sent the same step again" };
  }

  const hasReply = isReply(next, reply, { ...leniency, idsSuffice: true });
  // Hosts drop an empty reply. Only a further message shows that it was accepted, and is not being asked for again.
  if (!hasReply && (nothingNew || !isEmptyReply(reply))) {
    return rebuild("Cursor's last reply is missing from the history or was changed");
  }
  const afterReply = record.seen + Number(hasReply);
  return isAtRest(record)
    ? planAfterAnswer(history, skipAbandoned(history.messages, afterReply, reply))
    : planAfterCalls(history, afterReply, { ...aligned, reply }, parked);
}

/** The plan, or the nearest one that the backend can carry out. */
export function constrain(plan: Plan, record: ConversationRecord, constraints: Constraints): Plan {
  const { binding, canSteer = true, canRewind } = constraints;
  if (plan.action === "rebuild" || plan.action === "repeat") return plan;
  if (plan.action === "continue" && (canSteer || plan.steered.every(isReminder))) return plan;
  if (record.binding !== binding) return rebuild(OTHER_BINDING);
  if (record.rewinding && !canRewind) return rebuild("the agent may still hold turns that were undone");
  return plan.action === "continue" ? planCatchUp(record, "a message cannot be passed to a run under way") : plan;
}

export function planCatchUp(record: ConversationRecord, reason: string): Plan {
  // Catching up would hand this agent the whole history a second time.
  if (record.rebuilding) return rebuild(`${reason}, before the rebuilt agent had finished a turn`);
  return { action: "catch-up", from: record.kept, reason };
}

function planAfterAnswer(history: History, from: number): Plan {
  return history.messages.slice(from).every(isUser)
    ? { action: "follow-up", from, reason: "only user messages are new" }
    : { action: "catch-up", from, reason: "the history has turns that Cursor did not see" };
}

/** A parked run goes on only if the history adds exactly what it waits for, and nothing that it cannot be given. */
function planAfterCalls(
  history: History,
  afterReply: number,
  { record, reply, droppedClosingNote }: Aligned & { reply: ReplyMark },
  parked?: Compatibility,
): Plan {
  const catchUp = (reason: string): Plan => planCatchUp(record, reason);
  if (!parked) return catchUp("the run that made the calls was released");
  if (!parked.alive) return catchUp("the parked run died");
  if (!parked.sameModel) return catchUp("the model or its mode changed in mid-turn");
  if (!parked.sameTools) return catchUp("the tools changed in mid-turn");
  if (parked.instructions === "replaced") return catchUp("the instructions changed in mid-turn");

  const added = history.messages.slice(afterReply).filter((message) => !isAbandonedResult(message, reply));
  const additions = added.filter(isUser);
  const results = reply.calls.flatMap(
    (id) => added.find((message): message is ToolMessage => message.role === "tool" && message.callId === id) ?? [],
  );
  if (results.length < reply.calls.length) return catchUp("a call has no result");
  if (results.length + additions.length < added.length) return catchUp("the history has turns that Cursor did not see");

  // Cursor may finish without taking a steer, and the answer would then come twice. So only what the user typed is a
  // steer. Reminders and notes ride in the last result, as do images, which Chat Completions has no room for in a result.
  const closingNote = droppedClosingNote ? additions.at(-1) : undefined;
  const rides = (message: UserMessage): boolean =>
    results.length > 0 &&
    (isReminder(message) || message === closingNote || (hasImage(message) && !history.hasSession));
  const steered = additions.filter((message) => !rides(message));
  if (steered.some(hasImage)) return catchUp("an image cannot be passed to a run under way");
  if (parked.instructions !== "same" && !steered.every(isReminder)) {
    return catchUp("a message in mid-turn came with other instructions");
  }
  return {
    action: "continue",
    results: appendToLast(results, additions.filter(rides).flatMap(asRider)),
    steered,
    reason: "the history adds the results of the parked calls",
  };
}

export function appendToLast(results: ToolMessage[], parts: ContentPart[]): ToolMessage[] {
  const last = results.at(-1);
  return last && parts.length > 0 ? results.with(-1, { ...last, content: [...last.content, ...parts] }) : results;
}

/** The text is marked transient, since it is no part of the result when a later page of that is asked for. */
function asRider(message: UserMessage): ContentPart[] {
  const label: ContentPart[] = isReminder(message) ? [] : [{ type: "text", text: FROM_THE_USER }];
  return [...label, ...message.content].map((part) => (part.type === "text" ? { ...part, transient: true } : part));
}

function hasImage({ content }: UserMessage): boolean {
  return content.some((part) => part.type === "image");
}
