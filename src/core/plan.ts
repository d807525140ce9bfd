// Decides what a step does, from the host's history and the record of what an agent was given.
import type { Message, ToolMessage, UserMessage } from "../contract/step.ts";
import type { History } from "./history.ts";
import type { Constraints } from "../contract/ports.ts";
import type { ConversationRecord, ReplyMark } from "../contract/records.ts";

export type Plan = { reason: string } & (
  | { action: "repeat" }
  | { action: "continue"; results: ToolMessage[]; additions: UserMessage[] }
  /** `from` is the first message that the agent may lack. */
  | { action: "follow-up" | "catch-up"; from: number }
  | { action: "rebuild" }
);

/** How a parked run stands toward the request in hand. */
export interface ParkedRun {
  alive: boolean;
  /** With the same parameters, and in the same mode. */
  sameModel: boolean;
  sameToolsAndInstructions: boolean;
  /** The request has a tool that the run was not given, and so cannot call. */
  lacksTool: boolean;
  tookResults: boolean;
}

const isUser = (message: Message): message is UserMessage => message.role === "user";
const isMoreThanReminder = ({ content }: UserMessage): boolean =>
  content.some((part) => part.type === "text" && !part.transient);
const rebuild = (reason: string): Plan => ({ action: "rebuild", reason });

export function planStep(history: History, record: ConversationRecord, parked?: ParkedRun): Plan {
  if (history.length < record.seen) return rebuild("the history is shorter than what Cursor was sent");
  if (history.digest(record.seen) !== record.digest) return rebuild("the history differs from what Cursor was sent");

  const { reply } = record;
  // A reply that paused may be empty, and then the same history asks for more of it.
  const nothingNew = history.length === record.seen && !reply?.paused;
  if (reply === undefined) return planCatchUp(record, "the last step did not finish");
  if (reply.aborted) {
    const undone = nothingNew || history.replacesReply(record.seen, reply);
    return undone ? rebuild("the interrupted reply was undone") : planCatchUp(record, "the last step was aborted");
  }
  // Without a session, an equal history may be another conversation, unless it holds our own call ids.
  if (nothingNew && parked?.sameModel && (history.hasSession || parked.tookResults)) {
    return { action: "repeat", reason: "the host sent the same step again" };
  }

  const holdsReply = history.holdsReply(record.seen, reply);
  // Hosts drop an empty reply. Only what follows shows that it was accepted, and not asked for again.
  if (!holdsReply && (nothingNew || reply.calls.length + reply.texts.length > 0)) {
    return rebuild("Cursor's last reply is missing from the history or was changed");
  }
  const afterReply = record.seen + Number(holdsReply);
  return reply.calls.length > 0 || reply.paused
    ? planAfterCalls(history.messages.slice(afterReply), record, reply, parked)
    : planAfterAnswer(history, afterReply, reply);
}

/** The plan, or the nearest one that the backend can carry out. */
export function constrain(plan: Plan, record: ConversationRecord, { binding, deafInMidRun }: Constraints): Plan {
  if (plan.action === "rebuild" || plan.action === "repeat") return plan;
  if (plan.action === "continue" && !(deafInMidRun && plan.additions.some(isMoreThanReminder))) return plan;
  if (record.binding !== binding)
    return rebuild("the agent is bound to another backend, model, tool mode or set of tools");
  return plan.action === "continue" ? planCatchUp(record, "a message cannot be passed to a run under way") : plan;
}

export function planCatchUp(record: ConversationRecord, reason: string): Plan {
  // Catching up would hand this agent the whole history a second time.
  if (record.rebuilding) return rebuild(`${reason}, before the rebuilt agent had finished a turn`);
  return { action: "catch-up", from: record.kept, reason };
}

function isAbandonedResult(message: Message | undefined, reply: ReplyMark): boolean {
  return message?.role === "tool" && reply.abandoned.includes(message.callId);
}

function planAfterAnswer(history: History, afterReply: number, reply: ReplyMark): Plan {
  let from = afterReply;
  while (isAbandonedResult(history.messages[from], reply)) from++;
  return history.messages.slice(from).every(isUser)
    ? { action: "follow-up", from, reason: "only user messages are new" }
    : { action: "catch-up", from, reason: "the history has turns that Cursor did not see" };
}

function planAfterCalls(rest: Message[], record: ConversationRecord, reply: ReplyMark, parked?: ParkedRun): Plan {
  const catchUp = (reason: string): Plan => planCatchUp(record, reason);
  if (!parked) return catchUp("the run that made the calls was released");
  if (!parked.alive) return catchUp("the parked run died");
  if (!parked.sameModel) return catchUp("the model or its mode changed in mid-turn");
  if (parked.lacksTool) return catchUp("a tool was added in mid-turn");

  const added = rest.filter((message) => !isAbandonedResult(message, reply));
  const additions = added.filter(isUser);
  const results = reply.calls.flatMap(
    (id) => added.find((message): message is ToolMessage => message.role === "tool" && message.callId === id) ?? [],
  );
  if (results.length < reply.calls.length) return catchUp("a call has no result");
  if (results.length + additions.length < added.length) return catchUp("the history has turns that Cursor did not see");

  const parts = additions.flatMap((message) => message.content);
  if (parts.some((part) => part.type === "image")) return catchUp("an image cannot be passed to a run under way");
  // Instructions also drift by themselves (the date, an edited AGENTS.md). Only beside a message is it a switch.
  if (!parked.sameToolsAndInstructions && additions.some(isMoreThanReminder)) {
    return catchUp("a message in mid-turn came with other tools or instructions");
  }
  return { action: "continue", results, additions, reason: "the history adds the results of the parked calls" };
}
