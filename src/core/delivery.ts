// Puts together what one step sends to Cursor: the history's messages, and a note on all else that the model must know.
import type { Prompt } from "../contract/ports.ts";
import { type ContentPart, type Message, textOf, type ToolMessage } from "../contract/step.ts";
import { leastTokensOf, roomForHistory, roomForTranscript } from "../contract/tokens.ts";
import { untold } from "./align.ts";
import { knownBy, type ReadText } from "./briefing.ts";
import type { Addition } from "./edits.ts";
import { remindersIn } from "./marks.ts";
import { canBePaged } from "./pages.ts";
import { appendToLast, type Plan } from "./plan.ts";
import { asNote, composePrompt, messageTooLarge, withoutImages } from "./prompt.ts";
import type { StepInput } from "./run-context.ts";
import type { RunStart } from "./run-start.ts";
import type { Told, Turn } from "./turn.ts";

const EARLIER = "What follows belongs to an earlier part of this conversation, where you have not seen it.";

/** The prompt of a new run. It throws if that is too large. */
export function composeStart(
  step: StepInput,
  start: RunStart,
  { read, dropsImages }: { read: ReadText; dropsImages: boolean },
): { prompt: Prompt; told: Told } {
  const { request, history } = step;
  const messages = [...start.restated, ...start.fresh];
  const { notes, told } = composeNotes(step, messages, start, read);
  const room = roomForTranscript(request);
  const prompt = composePrompt(dropsImages ? withoutImages(messages) : messages, {
    kind: start.kind,
    firstUnsent: start.restated.length,
    room,
    // A side request needs no room for further work, and a host that cannot get its summary is stuck.
    limit: history.isSideRequest ? roomForHistory(request) : room,
    notes: dropsImages ? notes.filter(({ type }) => type === "text") : notes,
    canReadMore: (request.tools ?? []).length > 0,
    hadCursorTools: request.cursorTools !== undefined,
  });
  const least = prompt.text.length > request.model.window ? leastTokensOf(prompt.text) : 0;
  if (least > request.model.window)
    throw messageTooLarge(`the message has over ${least} tokens, which is more than the model's window`);
  return { prompt, told };
}

/** What goes into a parked run. Undefined if the results cannot carry it all, so that it needs a message of its own. */
export function composeResults(
  step: StepInput,
  turn: Turn,
  plan: Extract<Plan, { action: "continue" }>,
): { results: ToolMessage[]; steer: string; told: Told } | undefined {
  const record = turn.update();
  const known = knownBy(record);
  const messages = step.history.messages.slice(record.seen);
  const { notes, told } = composeNotes(step, messages, { additions: plan.additions, known }, turn.readText);
  const steered = plan.steered.flatMap(({ content }) => content);
  // The model is sure to read a result, while a run may end without taking a steer.
  const results = appendToLast(plan.results, notes);
  if (!results.every(({ content }) => canBePaged(content))) return undefined;
  if (results.length > 0 || notes.length === 0) return { results, steer: textOf(steered), told };
  // A run that paused at a card waits for no result. New instructions alone are not worth a second answer, so they wait.
  if (steered.length + plan.additions.length === 0) return { results, steer: "", told: { known } };
  return notes.length > 1 ? undefined : { results, steer: textOf([...notes, ...steered]), told };
}

/** The prompt of a further run, for steers that the finished run did not take. */
export function composeSteers(step: StepInput, turn: Turn, steers: string[]): { prompt: Prompt; told: Told } {
  const { notes, told } = composeNotes(step, [], { additions: [], known: knownBy(turn.update()) }, turn.readText);
  return { prompt: { text: [textOf(notes), ...steers].filter(Boolean).join("\n\n"), images: [] }, told };
}

function composeNotes(
  { briefing }: StepInput,
  messages: Message[],
  { additions, known }: { additions: Addition[]; known: string[] },
  read: ReadText,
): { notes: ContentPart[]; told: Told } {
  const reminders = [...remindersIn(messages).keys()];
  const gained = untold(additions, [{ reminders }]);
  const texts = (words: string[]): ContentPart[] => words.map((text) => ({ type: "text", text }));
  const earlier = gained.flatMap(({ content }) => content);
  const idsOf = (areReminders: boolean): string[] =>
    gained.filter(({ isReminder = false }) => isReminder === areReminders).map(({ id }) => id);
  return {
    notes: asNote([
      ...texts(briefing.notesFor(known, read)),
      ...texts(earlier.length > 0 ? [EARLIER] : []),
      ...earlier,
    ]),
    told: { reminders: [...reminders, ...idsOf(true)], amendments: idsOf(false), known: [briefing.id] },
  };
}
