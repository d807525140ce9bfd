// Decides what one agent would have to be sent to serve a history. search.ts then picks the agent that needs the least.
//
// align.ts has found that the history begins with what the agent was sent. Two questions follow. Is the agent's reply
// next? And what comes after the reply? If the reply is gone, the user took it back, which this agent cannot forget.
// The plan is then `rebuild`, and stands only if no checkpoint can do better.
//
//   The agent was sent "A" and replied "a". The history is now:
//   "A", "a", "B"            follow-up, with "B"
//   "A", "a", "B", "b", "C"  catch-up, with "B" and "b" as a transcript
//   "A"                      rebuild, since "a" was taken back
import type { Constraints } from "../contract/ports.ts";
import type { AgentAddress, Checkpoint, ConversationRecord, ReplyMark } from "../contract/records.ts";
import type { ContentPart, Message, ToolMessage, UserMessage } from "../contract/step.ts";
import { type Aligned, isAbandonedResult, skipAbandoned, untold } from "./align.ts";
import { type Addition, compareReply, isAbortedReply } from "./edits.ts";
import type { History } from "./history.ts";
import { isEmptyReply, isReminder } from "./marks.ts";

/** `from` is the first message that the agent may lack, and `additions` are what the messages before it have gained. */
export type Plan = { reason: string } & (
  | { action: "repeat" }
  /** `steered` are the messages that go into the run beside the results. */
  | { action: "continue"; results: ToolMessage[]; steered: UserMessage[]; additions: Addition[] }
  | { action: "follow-up"; from: number; additions: Addition[] }
  /** With `mustGoBack`, nothing that the agent has of its open turn may be kept. */
  | { action: "catch-up"; from: number; mustGoBack?: boolean }
  /** `path` leads to the checkpoint of `source` that the run starts from. */
  | { action: "rewind" | "fork"; from: number; additions: Addition[]; source: AgentAddress; path: Checkpoint[] }
  | { action: "rebuild"; cause?: "no agent" | "other binding" }
);

/** Whether a parked run can serve the request in hand. */
export interface Compatibility {
  alive: boolean;
  /** The same model, with the same parameters and in the same mode. */
  sameModel: boolean;
  sameTools: boolean;
  /** The run has been resumed before, so the history holds call ids of ours. */
  wasResumed: boolean;
}

export const NO_AGENT: Plan = {
  action: "rebuild",
  cause: "no agent",
  reason: "nothing usable is stored of this conversation",
};
const OTHER_BINDING: Plan = {
  action: "rebuild",
  cause: "other binding",
  reason: "the backend, the model, the tool mode or the set of tools has changed",
};
const FROM_THE_USER = "[The user's side sent what follows, after this result.]";

const isUser = (message: Message): message is UserMessage => message.role === "user";
const rebuild = (reason: string): Plan => ({ action: "rebuild", reason });

export function planStep(history: History, aligned: Aligned, parked?: Compatibility): Plan {
  const { record } = aligned;
  if (record.state === "running") return planCatchUp(record, "the last step did not finish");
  const { reply, seen } = record;
  const next = history.messages[seen];
  // A reply that paused at a card may be empty, and then the same history asks for more of it.
  const nothingNew = history.length <= seen && record.state !== "paused";
  if (record.state === "aborted") {
    // A host may keep an aborted reply or drop it. Only another reply in its place, or no new message, undoes it.
    const isReplaced =
      next?.role === "assistant" && reply.texts.length > 0 && !isAbortedReply(next, reply, history.isCodingTool);
    if (nothingNew || isReplaced) return rebuild("the interrupted reply was undone");
    return planCatchUp(record, "the last step was aborted");
  }
  const sent = record.state === "idle" ? [] : record.turn.deliveries;
  const earlier = untold([...aligned.additions, ...aligned.turnAdditions], sent);
  // Without a session, an equal history may be another conversation, unless it holds our own call ids.
  if (
    nothingNew &&
    earlier.length === 0 &&
    parked?.sameModel &&
    parked.sameTools &&
    (history.hasSession || parked.wasResumed)
  ) {
    return { action: "repeat", reason: "the host sent the same step again" };
  }

  const inReply = compareReply(next, reply, history.isCodingTool);
  // Hosts drop an empty reply. Only a further message shows that it was accepted, and is not being asked for again.
  if (!inReply && (nothingNew || !isEmptyReply(reply))) {
    return rebuild("Cursor's last reply is missing from the history or was changed");
  }
  // A call may be changed before it runs. Once the conversation has moved on, a change takes something away.
  const hasMovedOn = history.messages.findLastIndex(({ role }) => role === "assistant") > seen;
  if (hasMovedOn && !history.isCodingTool && inReply?.some(({ replaces }) => replaces)) {
    return rebuild("Cursor's last reply was changed");
  }
  const afterReply = seen + Number(inReply !== undefined);
  const additions = [...earlier, ...(inReply ?? [])];
  if (record.state === "idle") {
    const from = skipAbandoned(history.messages, afterReply, reply);
    return history.messages.slice(from).every(isUser)
      ? { action: "follow-up", from, additions, reason: "only user messages are new" }
      : { action: "catch-up", from, reason: "the history has turns that Cursor did not see" };
  }
  return planAfterCalls(history, afterReply, { ...aligned, reply, additions }, parked);
}

/** The plan, or the nearest one that the backend can carry out. */
export function constrain(plan: Plan, record: ConversationRecord, constraints: Constraints): Plan {
  const { binding, canSteer = true, canRewind } = constraints;
  if (plan.action === "rebuild" || plan.action === "repeat") return plan;
  if (plan.action === "continue" && (canSteer || plan.steered.every(isReminder))) return plan;
  if (record.binding !== binding) return OTHER_BINDING;
  const start = record.state === "idle" || canRewind ? "latest" : record.turn.start;
  if (start === "rewind") return rebuild("the agent may still hold turns that were undone");
  const possible =
    plan.action === "continue" ? planCatchUp(record, "a message cannot be passed to a run under way") : plan;
  return start === "transcript" ? rebuildAgain(possible) : possible;
}

export function planCatchUp(record: ConversationRecord, reason: string): Plan {
  return { action: "catch-up", from: record.state === "idle" ? record.seen : record.turn.kept, reason };
}

/** Catching up would hand an agent that began from a transcript the whole history a second time. */
export function rebuildAgain({ reason }: Plan): Plan {
  return rebuild(`${reason}, before the rebuilt agent had finished a turn`);
}

/** A parked run goes on only if the history adds exactly what it waits for, and nothing that it cannot be given. */
function planAfterCalls(
  history: History,
  afterReply: number,
  { record, reply, additions, droppedClosingNote }: Aligned & { reply: ReplyMark },
  parked?: Compatibility,
): Plan {
  const catchUp = (reason: string): Plan => planCatchUp(record, reason);
  if (!parked) return catchUp("the run that made the calls was released");
  if (!parked.alive) return catchUp("the parked run died");
  if (!parked.sameModel) return catchUp("the model or its mode changed in mid-turn");
  if (!parked.sameTools) return catchUp("the tools changed in mid-turn");

  const added = history.messages.slice(afterReply).filter((message) => !isAbandonedResult(message, reply));
  const fromUser = added.filter(isUser);
  const results = reply.calls.flatMap(
    (id) => added.find((message): message is ToolMessage => message.role === "tool" && message.callId === id) ?? [],
  );
  if (results.length < reply.calls.length) return catchUp("a call has no result");
  if (results.length + fromUser.length < added.length) return catchUp("the history has turns that Cursor did not see");

  // Cursor may finish without taking a steer, and the answer would then come twice. So only what the user typed is a
  // steer. Reminders and notes are appended to the last result, as do images, which Chat Completions has no room for in a result.
  const closingNote = droppedClosingNote ? fromUser.at(-1) : undefined;
  const appendsToResult = (message: UserMessage): boolean =>
    results.length > 0 &&
    (isReminder(message) || message === closingNote || (hasImage(message) && !history.hasSession));
  const steered = fromUser.filter((message) => !appendsToResult(message));
  if (steered.some(hasImage)) return catchUp("an image cannot be passed to a run under way");
  return {
    action: "continue",
    results: appendToLast(results, fromUser.filter(appendsToResult).flatMap(asAppendix)),
    steered,
    additions,
    reason: "the history adds the results of the parked calls",
  };
}

export function appendToLast(results: ToolMessage[], parts: ContentPart[]): ToolMessage[] {
  const last = results.at(-1);
  return last && parts.length > 0 ? results.with(-1, { ...last, content: [...last.content, ...parts] }) : results;
}

/** The text is marked transient, since it is no part of the result when a later page of that is asked for. */
function asAppendix(message: UserMessage): ContentPart[] {
  const label: ContentPart[] = isReminder(message) ? [] : [{ type: "text", text: FROM_THE_USER }];
  return [...label, ...message.content].map((part) => (part.type === "text" ? { ...part, transient: true } : part));
}

function hasImage({ content }: UserMessage): boolean {
  return content.some((part) => part.type === "image");
}
