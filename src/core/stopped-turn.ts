// Works out what Cursor's last checkpoint of a stopped run lacks, so that the next run goes on from there.
//
//   host:    "Fix it", call a, result a, call b, result b, "Stop, do this"
//   Cursor:  "Fix it", call a, result a, call b
//   sent:                                call b, result b, "Stop, do this"
import type { StoppedTurn } from "../contract/ports.ts";
import { type Delivery, type MessageMark, type OpenTurn, type ReplyMark, shortDigestOf } from "../contract/records.ts";
import { isTransient, type Message, type ToolCall, type ToolMessage } from "../contract/step.ts";
import { extrasOf, matchMarks } from "./align.ts";
import type { History } from "./history.ts";
import { callIds, replyTexts, squeeze } from "./marks.ts";

/** Cursor stores an error under a call's id if it gave up waiting, so a result is known by its start as well. */
const RESULT_START_LENGTH = 100;
/** The model has its own call, and needs only enough of it to tell which one a result belongs to. */
const CALL_EXCERPT_LENGTH = 200;

const NO_REPLY: ReplyMark = { calls: [], abandoned: [], texts: [] };

export interface Remainder {
  /** Those of the turn's deliveries that Cursor kept. */
  deliveries: Delivery[];
  /** The index of the first message that those do not cover. */
  from: number;
  /** The reply that Cursor has after those, or an empty one. Absent if it has any more than that. */
  reply?: ReplyMark;
  /** Leaves out of later messages what Cursor has all the same. */
  lacking(messages: Message[]): Message[];
}

export const digestOfMessage = (text: string): string => shortDigestOf(text.trim());

/**
 * `marks` are the turn's, with its latest reply. Undefined if Cursor has not kept the turn's message, or has kept words of
 * the model's that the host has dropped.
 */
export function findRemainder(
  history: History,
  turn: OpenTurn,
  marks: MessageMark[],
  stopped: StoppedTurn,
): Remainder | undefined {
  const kept = new KeptMessages(history, turn, marks, stopped);
  const last = kept.deliveries.at(-1);
  if (!last || kept.hasDroppedText) return undefined;
  const start = turn.checkpoint === undefined ? 0 : turn.kept;
  const covered = { ...extrasOf(turn.deliveries), marks: marks.slice(0, last.marks) };
  const from = matchMarks(history, start, covered, (message) => message?.role === "assistant")?.end;
  if (from === undefined) return undefined;
  const next = marks[last.marks];
  const hasNext = next?.role === "assistant" && kept.hasCalls(next);
  const hasMore =
    turn.deliveries.slice(kept.deliveries.length).some(({ prompt, steer }) => prompt ?? steer) ||
    history.messages.slice(from + Number(hasNext)).some((message) => kept.hasPartOf(message));
  const reply = hasMore ? undefined : hasNext ? next : NO_REPLY;
  const lacking = (messages: Message[]): Message[] => messages.flatMap((each) => kept.lacking(each));
  return { deliveries: kept.deliveries, from, reply, lacking };
}

class KeptMessages {
  readonly deliveries: Delivery[];
  readonly hasDroppedText: boolean;
  /** The backend's ids of calls, and the host's results, by the ids that the host knows. */
  readonly #backendIds = new Map<string, string | undefined>();
  readonly #results = new Map<string, ToolMessage>();
  readonly #answered: Set<string>;
  readonly #storedCalls: Set<string | undefined>;
  readonly #storedResults: Map<string | undefined, string>;
  /** What the model has said since the latest prompt that Cursor kept. */
  readonly #said: string;

  constructor(history: History, turn: OpenTurn, marks: MessageMark[], { messages, wasCompacted }: StoppedTurn) {
    for (const mark of marks.filter((each) => each.role === "assistant")) {
      for (const [index, id] of mark.calls.entries()) this.#backendIds.set(id, mark.backendIds?.[index]);
    }
    for (const message of history.messages) if (message.role === "tool") this.#results.set(message.callId, message);
    this.#answered = new Set(turn.deliveries.flatMap(({ results = [] }) => results));
    this.#storedCalls = new Set(messages.flatMap((message) => (message.role === "assistant" ? message.calls : [])));
    this.#storedResults = new Map(messages.flatMap((each) => (each.role === "tool" ? [[each.callId, each.text]] : [])));

    // After a compaction, the same words may be from an earlier turn.
    const fromUser = messages.map(({ role, text }) => (role === "user" && !wasCompacted ? digestOfMessage(text) : ""));
    let [count, afterPrompt] = [0, 0];
    for (const [index, { prompt, steer, results = [] }] of turn.deliveries.entries()) {
      if (steer !== undefined && !fromUser.includes(steer, afterPrompt)) break;
      const promptAt = prompt === undefined ? -1 : fromUser.indexOf(prompt, afterPrompt);
      if (promptAt >= 0) afterPrompt = promptAt + 1;
      if (promptAt >= 0 || (results.length > 0 && results.every((id) => this.#hasResult(id)))) count = index + 1;
    }
    this.deliveries = turn.deliveries.slice(0, count);

    const said = messages.slice(afterPrompt).flatMap(({ role, text }) => (role === "assistant" ? squeeze(text) : []));
    const replies = history.messages.slice(wasCompacted ? 0 : turn.kept).filter((each) => each.role === "assistant");
    const shown = squeeze(replies.flatMap(replyTexts).join(""));
    this.#said = said.join("");
    this.hasDroppedText = said.some((text) => !shown.includes(text));
  }

  hasCalls({ calls }: ReplyMark): boolean {
    return calls.length > 0 && calls.every((id) => this.#hasCall(id));
  }

  hasPartOf(message: Message): boolean {
    if (message.role !== "assistant") return message.role === "tool" && this.#hasResult(message.callId);
    const text = squeeze(replyTexts(message).join(""));
    return (
      callIds(message).some((id) => this.#hasCall(id)) ||
      (text !== "" && this.#said.includes(text.slice(0, RESULT_START_LENGTH)))
    );
  }

  lacking(message: Message): Message[] {
    if (message.role === "user") return [message];
    if (message.role === "tool") return this.#hasResult(message.callId) ? [] : [message];
    const hasText = this.#said.includes(squeeze(replyTexts(message).join("")));
    const content = message.content.flatMap((part): (typeof part)[] => {
      if (part.type === "text") return hasText && !isTransient(part) ? [] : [part];
      if (!this.#hasCall(part.id)) return [part];
      return this.#results.has(part.id) && !this.#hasResult(part.id) ? [excerptOf(part)] : [];
    });
    return content.length > 0 ? [{ role: "assistant", content }] : [];
  }

  #hasCall(callId: string): boolean {
    return this.#storedCalls.has(this.#backendIds.get(callId));
  }

  #hasResult(callId: string): boolean {
    const stored = this.#answered.has(callId) ? this.#storedResults.get(this.#backendIds.get(callId)) : undefined;
    const output = this.#results.get(callId)?.content.find((part) => part.type === "text" && !part.transient);
    const start = output?.type === "text" ? squeeze(output.text.slice(0, RESULT_START_LENGTH)) : "";
    return stored !== undefined && squeeze(stored).includes(start);
  }
}

export function excerptOf(call: ToolCall): ToolCall {
  const input = typeof call.input === "string" ? call.input : JSON.stringify(call.input ?? {});
  if (input.length <= CALL_EXCERPT_LENGTH) return call;
  return { ...call, input: `${input.slice(0, CALL_EXCERPT_LENGTH).toWellFormed()}… [as you wrote it]` };
}
