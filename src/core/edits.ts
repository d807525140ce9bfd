// Says what a host has done to messages that an agent was sent.
//
// What was added must reach the model, and does so as a note if that tells the truth. What was removed must be gone for
// the model too, unless it was only passing. Any other difference is an edit, and the functions here then return
// undefined: the agent has to go back to before that message.
//
//   The agent replied "It is 1." The history now has in its place:
//   "It is 1. Checked."  an addition, so the model is told of "Checked."
//   "It is 2."           an edit
import { LONG_REPLY, type MessageMark, type ReplyMark, shortDigestOf } from "../contract/records.ts";
import { type AssistantMessage, type ContentPart, isTransient, type Message, textOf } from "../contract/step.ts";
import {
  argumentsOf,
  asStored,
  callIds,
  callsOf,
  digestOfReplyStart,
  digestOfReplyText,
  digestOfResult,
  isOwnCallId,
  lastingParts,
  linesOf,
  markInput,
  markLine,
  replyTexts,
  shapeOf,
} from "./marks.ts";

/** Something that a history holds, and that the agent was not sent in that place. */
export interface Addition {
  id: string;
  /** What the model has to be told. It is empty if there is nothing to tell. */
  content: ContentPart[];
  /** The host may drop it again. */
  isReminder?: boolean;
  /** It takes the place of something that the model has read or written. */
  replaces?: boolean;
}

/** How the messages between two replies differ from what the agent was sent there. */
export interface Changes {
  additions: Addition[];
  /** How many results and runs of lines are gone or different. */
  count: number;
  /** The shapes of the runs of lines that only a habit of the host's can excuse. */
  notes: string[];
  /** The last message was a user message, and it is gone. */
  droppedClosingNote: boolean;
}

export type InputMark = Exclude<MessageMark, { role: "assistant" }>;

const MAX_PLACEHOLDER_LENGTH = 300;
const EXCERPT_LENGTH = 60;
/** What libraries and clients put in the place of an old result to save room. A redaction is not among these. */
const PRUNED = /^\[[^\n\]]*\b(cleared|compacted|pruned)\b[^\n\]]*\]$/i;
/** What a coding tool's plugins put there: no words at all, words in brackets, or words that say so. */
const PLACEHOLDERS = [
  /^[^\p{L}\p{N}]*$/u,
  /^[[(]\p{L}[^\n"]*[\])]$/u,
  /\b(blanked|cleared|compacted|elided|omitted|pruned|truncated|(output|result|content) removed)\b/i,
];

const text = (words: string): ContentPart => ({ type: "text", text: words });
const idOf = (...facts: unknown[]): string => shortDigestOf(JSON.stringify(facts));
const excerptOf = (words: string): string => JSON.stringify(words.trim().slice(0, EXCERPT_LENGTH).toWellFormed());

/** Compares the user's messages and the results between two replies. A coding tool's user cannot have edited them. */
export function compareInputs(messages: Message[], marks: InputMark[], isCodingTool: boolean): Changes | undefined {
  const changes = compareAsGiven(messages, marks, isCodingTool);
  const parts = messages.flatMap((message) => (message.role === "assistant" ? [] : message.content));
  const pdfs = parts.filter((part) => part.type === "text" && part.storedAs !== undefined);
  const stored = pdfs.length > 0 && changes?.count !== 0 && compareAsGiven(messages.map(asStored), marks, isCodingTool);
  if (!stored || (changes && changes.count <= stored.count)) return changes;
  const texts = pdfs.map((part) => ({ id: idOf(textOf([part])), content: [text(textOf([part]))] }));
  return { ...stored, additions: [...stored.additions, ...texts] };
}

function compareAsGiven(messages: Message[], marks: InputMark[], isCodingTool: boolean): Changes | undefined {
  const results = compareResults(messages, marks, isCodingTool);
  const lines = results && compareLines(messages, marks, isCodingTool);
  return (
    lines && { ...lines, additions: [...results.additions, ...lines.additions], count: results.count + lines.count }
  );
}

function compareResults(
  messages: Message[],
  marks: InputMark[],
  isCodingTool: boolean,
): Pick<Changes, "additions" | "count"> | undefined {
  const sent = new Map(marks.flatMap((mark) => (mark.role === "tool" ? [[mark.callId, mark.digest]] : [])));
  const results = messages.filter((message) => message.role === "tool");
  const missing = sent.size - new Set(results.map(({ callId }) => callId)).size;
  if (results.some(({ callId }) => !sent.has(callId)) || (missing > 0 && !isCodingTool)) return undefined;
  const changed = results.filter(({ callId, content }) => digestOfResult(content) !== sent.get(callId));
  const additions: Addition[] = [];
  for (const { callId, content } of changed) {
    const lasting = content.filter((part) => !isTransient(part));
    if (isCodingTool ? matches(lasting, PLACEHOLDERS) : isOwnCallId(callId) && matches(lasting, [PRUNED])) continue;
    if (!isCodingTool) return undefined;
    const lead = text("One of your earlier tool results has been changed, and now reads:");
    additions.push({ id: idOf(callId, digestOfResult(content)), content: [lead, ...lasting] });
  }
  return { additions, count: missing + changed.length };
}

function matches(content: ContentPart[], patterns: RegExp[]): boolean {
  const words = textOf(content).trim();
  const isShortText = words.length <= MAX_PLACEHOLDER_LENGTH && content.every((part) => part.type === "text");
  return isShortText && patterns.some((pattern) => pattern.test(words));
}

/** Lines may be gone, or one run of them may have given way to another of its shape, as when a clock has ticked. */
function compareLines(messages: Message[], marks: InputMark[], isCodingTool: boolean): Changes | undefined {
  const userMarks = marks.filter((mark) => mark.role === "user");
  const content = messages.flatMap((message) => (message.role === "user" ? message.content : []));
  const isByPart = userMarks.some((mark) => mark.isByPart);
  const lines = isByPart ? [] : linesOf(content);
  const before = userMarks.flatMap(({ parts }) => parts);
  const now = isByPart ? lastingParts(content).map(shortDigestOf) : lines.map(markLine);

  const dropped = findDropped(before, now);
  if (dropped) {
    const last = marks.at(-1);
    const closing = dropped.find(({ end }) => end === before.length);
    return {
      additions: [],
      count: dropped.length,
      notes: isCodingTool ? [] : dropped.map(({ start, end }) => shapeOf(before.slice(start, end))),
      droppedClosingNote:
        last?.role === "user" && closing !== undefined && closing.start <= before.length - last.parts.length,
    };
  }
  let [start, fromEnd] = [0, 0];
  const most = Math.min(before.length, now.length);
  while (start < most && before[start] === now[start]) start++;
  while (start + fromEnd < most && before.at(-1 - fromEnd) === now.at(-1 - fromEnd)) fromEnd++;
  const [old, fresh] = [before.slice(start, before.length - fromEnd), now.slice(start, now.length - fromEnd)];
  if (isByPart || start + fromEnd === 0 || old.length === 0 || shapeOf(old) !== shapeOf(fresh)) return undefined;
  const addition = { id: idOf(fresh), content: lines.slice(start, now.length - fromEnd), isReminder: true };
  return { additions: [addition], count: 1, notes: [shapeOf(old)], droppedClosingNote: false };
}

/** The runs of `before` that `now` lacks. Undefined if `now` has anything else. */
function findDropped(before: string[], now: string[]): { start: number; end: number }[] | undefined {
  const runs: { start: number; end: number }[] = [];
  let found = 0;
  for (const [index, line] of before.entries()) {
    const run = runs.at(-1);
    if (line === now[found]) found++;
    else if (run?.end === index) run.end++;
    else runs.push({ start: index, end: index + 1 });
  }
  return found === now.length ? runs : undefined;
}

/** What the host has changed in a reply. Undefined if the message is another reply, or none. */
export function compareReply(
  message: Message | undefined,
  mark: ReplyMark,
  isCodingTool: boolean,
): Addition[] | undefined {
  if (message?.role !== "assistant") return undefined;
  const calls = callIds(message).filter((id) => !mark.abandoned.includes(id));
  if (calls.length !== mark.calls.length || !mark.calls.every((id) => calls.includes(id))) return undefined;
  const added = findAddedText(message, mark, isCodingTool);
  const said = replyTexts(message).join("\n");
  const additions = changedArguments(message, mark);
  if (added === undefined) {
    // Calls identify a reply whatever its text, but only calls of ours are sure to be unique.
    if (calls.length === 0 || !calls.every(isOwnCallId)) return undefined;
    const content = said
      ? [text(`The text beside one of your tool calls has been changed, and now reads:\n${said}`)]
      : [];
    additions.push({ id: idOf(calls, digestOfReplyText(said)), content, replaces: true });
  } else if (added) {
    const place =
      mark.texts.length > 0 ? `after your reply that begins ${excerptOf(said)}` : "beside one of your tool calls";
    const content = [text(`This text has been added ${place}:\n${added}`)];
    additions.push({ id: idOf(calls, digestOfReplyText(said)), content });
  }
  return additions;
}

/** What follows the reply's own text in the message. Undefined if the message does not start with that text. */
function findAddedText(message: AssistantMessage, mark: ReplyMark, isCodingTool: boolean): string | undefined {
  const forms = readings(message, isCodingTool);
  if (mark.texts.length === 0) {
    if (mark.calls.length === 0) return forms.join("") ? undefined : "";
    return isCodingTool ? "" : forms.join("");
  }
  // A coding tool may keep only a reply's last block of text. A short one could as well be another reply.
  const isWanted = (index: number): boolean =>
    index === 0 || (isCodingTool && (mark.lengths?.[index] ?? 0) >= LONG_REPLY);
  const texts = [...mark.texts.entries()].filter(([index]) => isWanted(index));
  if (forms.map(digestOfReplyText).some((form) => texts.some(([, digest]) => digest === form))) return "";
  const rests = forms.flatMap((form) => texts.map(([index, digest]) => after(form, digest, mark.lengths?.[index])));
  return rests.find((rest) => rest !== undefined);
}

/** Added text has to start after a space or a sentence's end. Otherwise "10" would pass for "1", and "No, but" for "No". */
function after(words: string, digest: string, length = 0): string | undefined {
  let end = 0;
  for (let counted = 0; counted < length && end < words.length; end++) {
    if (words.charAt(end).trim()) counted++;
  }
  const isBreak = !words.charAt(end).trim() || /[.!?。]/.test(words.charAt(end - 1));
  return length > 0 && isBreak && digestOfReplyText(words.slice(0, end)) === digest
    ? words.slice(end).trim()
    : undefined;
}

function changedArguments(message: AssistantMessage, mark: ReplyMark): Addition[] {
  return callsOf(message).flatMap(({ id, name, input }) => {
    const before = mark.inputs?.[mark.calls.indexOf(id)];
    if (!before) return [];
    const now = markInput(input);
    const gone = Object.keys(before).filter((key) => !Object.hasOwn(now, key));
    const changed = argumentsOf(input).filter(([key]) => before[key] !== now[key]);
    if (gone.length + changed.length === 0) return [];
    const start = JSON.stringify(Object.fromEntries(argumentsOf(input)))
      .slice(0, EXCERPT_LENGTH)
      .toWellFormed();
    const lines = [
      `The host has changed a call of yours to the tool ${name}, whose input now begins ${start}`,
      ...changed.map(([key, value]) => `Its ${key ? `argument ${key}` : "input"} is: ${JSON.stringify(value)}`),
      ...gone.map((key) => `It has no ${key ? `argument ${key}` : "input"}.`),
    ];
    const replaces = gone.length > 0 || changed.some(([key]) => Object.hasOwn(before, key));
    return {
      id: idOf(
        id,
        changed.map(([key]) => now[key]),
        gone,
      ),
      content: [text(lines.join("\n"))],
      replaces,
    };
  });
}

/** Whether the message is a reply that starts as this aborted one did. */
export function isAbortedReply(message: Message | undefined, reply: ReplyMark, isCodingTool: boolean): boolean {
  if (message?.role !== "assistant") return false;
  return readings(message, isCodingTool).some((form) => reply.texts.includes(digestOfReplyStart(form)));
}

/** What the reply's own text may be. After a model switch, a coding tool puts the old model's reasoning in front of it. */
function readings(message: AssistantMessage, isCodingTool: boolean): string[] {
  const parts = replyTexts(message);
  return isCodingTool ? parts.map((_, first) => parts.slice(first).join("\n")) : [parts.join("\n")];
}
