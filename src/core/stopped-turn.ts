// Works out what Cursor's last checkpoint of a stopped run lacks, so that the next run goes on from there.
//
//   host:    "Fix it", call a, result a, call b, result b, "Stop, do this"
//   Cursor:  "Fix it", call a, result a, call b
//   sent:                                call b, result b, "Stop, do this"
import type { StoppedTurn } from "../contract/ports.ts";
import {
  type Checkpoint,
  type Delivery,
  type OpenRecord,
  type MessageMark,
  type OpenTurn,
  type ReplyMark,
  shortDigestOf,
} from "../contract/records.ts";
import { isTransient, type Message, type ToolCall, type ToolMessage } from "../contract/step.ts";
import { extrasOf, matchMarks } from "./align.ts";
import { afterCompaction } from "./briefing.ts";
import type { History } from "./history.ts";
import { replyTexts, squeeze } from "./marks.ts";

/** Cursor stores an error under the id of a call that it gave up on, so a result is known by its start as well. */
const RESULT_START_LENGTH = 100;
/** The model has its own call, and needs only enough of it to tell which one a result belongs to. */
const CALL_EXCERPT_LENGTH = 200;

const NO_REPLY: ReplyMark = { calls: [], abandoned: [], texts: [] };

export type Stop = Omit<Checkpoint, "id" | "project">;

export interface Remainder {
  /** Those of the turn's deliveries that Cursor kept. */
  deliveries: Delivery[];
  /** The index of the first message that those do not cover. */
  from: number;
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
  const kept = new KeptMessages(history.messages, turn, marks, stopped);
  const last = kept.deliveries.at(-1);
  if (!last || kept.hasDroppedText) return undefined;
  const start = turn.checkpoint === undefined ? 0 : turn.kept;
  const covered = { ...extrasOf(turn.deliveries), marks: marks.slice(0, last.marks) };
  const from = matchMarks(history, start, covered, (message) => message?.role === "assistant")?.end;
  if (from === undefined) return undefined;
  return { deliveries: kept.deliveries, from, lacking: (messages) => messages.flatMap((each) => kept.lacking(each)) };
}

/**
 * Describes a stopped run's state as a checkpoint, so that a later history can come back to it. Undefined unless the
 * state ends with the results of one step, or with the calls of the next.
 */
export function describeStop(record: OpenRecord, stopped: StoppedTurn): Stop | undefined {
  const { turn } = record;
  const marks = turn.marks ?? [];
  const reply = record.state === "called" ? [{ role: "assistant" as const, ...record.reply }] : [];
  const kept = new KeptMessages([], turn, [...marks, ...reply], stopped);
  const [last, tail] = [kept.deliveries.at(-1), stopped.messages.at(-1)];
  if (!last) return undefined;
  const next = [...marks, ...reply][last.marks];
  const endsInCalls = next?.role === "assistant" && tail?.role === "assistant" && kept.areAmong(next.calls, tail.calls);
  const endsInResults = tail?.role === "tool" && last.results?.some((id) => kept.areAmong([id], [tail.callId]));
  // The calls of one model message may have reached the host in several steps.
  const later = [...marks, ...reply]
    .slice(last.marks + 1)
    .flatMap((mark) => (mark.role === "assistant" ? mark.calls : []));
  if ((!endsInCalls && !endsInResults) || later.some((id) => kept.hasCall(id))) return undefined;
  const held = {
    marks: marks.slice(0, last.marks),
    reply: endsInCalls ? next : NO_REPLY,
    ...extrasOf(kept.deliveries),
  };
  return { parent: turn.checkpoint, ...held, known: knownAfter(record, last, stopped), isStop: true };
}

/** The briefings that the model may know, if this was the last delivery that Cursor kept. */
export function knownAfter(record: OpenRecord, last: Pick<Delivery, "known">, { wasCompacted }: StoppedTurn): string[] {
  // Every step that ends takes note of a compaction, but one that was killed could not.
  const mayHaveMissed = wasCompacted && record.state === "running";
  return mayHaveMissed ? afterCompaction(record, [...record.turn.deliveries, last]) : last.known;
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

  constructor(history: Message[], turn: OpenTurn, marks: MessageMark[], { messages, wasCompacted }: StoppedTurn) {
    for (const mark of marks.filter((each) => each.role === "assistant")) {
      for (const [index, id] of mark.calls.entries()) this.#backendIds.set(id, mark.backendIds?.[index]);
    }
    for (const message of history) if (message.role === "tool") this.#results.set(message.callId, message);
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
    const replies = history.slice(wasCompacted ? 0 : turn.kept).filter((each) => each.role === "assistant");
    const shown = squeeze(replies.flatMap(replyTexts).join(""));
    this.#said = said.join("");
    this.hasDroppedText = said.some((text) => !shown.includes(text));
  }

  /** Whether these calls, by the host's ids, are all among those with the backend's. */
  areAmong(calls: string[], backendIds: (string | undefined)[]): boolean {
    return calls.length > 0 && calls.every((id) => backendIds.includes(this.#backendIds.get(id)));
  }

  hasCall(callId: string): boolean {
    return this.#storedCalls.has(this.#backendIds.get(callId));
  }

  lacking(message: Message): Message[] {
    if (message.role === "user") return [message];
    if (message.role === "tool") return this.#hasResult(message.callId) ? [] : [message];
    const hasText = this.#said.includes(squeeze(replyTexts(message).join("")));
    const content = message.content.flatMap((part): (typeof part)[] => {
      if (part.type === "text") return hasText && !isTransient(part) ? [] : [part];
      if (!this.hasCall(part.id)) return [part];
      return this.#results.has(part.id) && !this.#hasResult(part.id) ? [excerptOf(part)] : [];
    });
    return content.length > 0 ? [{ role: "assistant", content }] : [];
  }

  #hasResult(callId: string): boolean {
    const stored = this.#storedResults.get(this.#backendIds.get(callId));
    const output = this.#results.get(callId)?.content.find((part) => part.type === "text" && !part.transient);
    const start = output?.type === "text" ? squeeze(output.text.slice(0, RESULT_START_LENGTH)) : "";
    return stored !== undefined && (start ? squeeze(stored).includes(start) : this.#answered.has(callId));
  }
}

export function excerptOf(call: ToolCall): ToolCall {
  const input = typeof call.input === "string" ? call.input : JSON.stringify(call.input ?? {});
  if (input.length <= CALL_EXCERPT_LENGTH) return call;
  return { ...call, input: `${input.slice(0, CALL_EXCERPT_LENGTH).toWellFormed()}… [as you wrote it]` };
}
