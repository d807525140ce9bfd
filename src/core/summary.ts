// A summary must work whatever the history's size, or the host can never compact and the session is stuck.
import type { EndEvent, OutputEvent } from "../contract/step.ts";
import { BridgeError } from "../contract/errors.ts";
import type { Prompt } from "../contract/ports.ts";
import { Reply } from "./reply.ts";
import { askAside, type SideCall } from "./side-call.ts";
import { estimateTokens, roomForHistory } from "../contract/tokens.ts";

const OPEN = "<conversation>";
const CLOSE = "</conversation>";
/** Where no tags mark the conversation, this much of either end is taken to be the host's request. */
const UNMARKED_EDGE = 4000;
const MIN_ROOM = 4000;
const MAX_ROUNDS = 4;

export async function* summarise(call: SideCall, prompt: Prompt, reply: Reply): AsyncGenerator<OutputEvent, EndEvent> {
  let room = Math.max(MIN_ROOM, roomForHistory(call.request));
  for (;;) {
    try {
      const text = await condense(call, prompt.text, room, reply);
      const end = yield* askAside(call, { ...prompt, text }, reply);
      if (end.reason === "stop") requireText(reply);
      return end;
    } catch (error) {
      // An overflow means that our estimate or the catalog's window was too generous, so the parts are halved.
      room = Math.floor(Math.min(room, estimateTokens(prompt.text)) / 2);
      const overflowed = error instanceof BridgeError && error.code === "context-overflow";
      if (!overflowed || reply.hasOutput || room < MIN_ROOM) throw error;
    }
  }
}

/** An empty summary is a failure, because the host would replace the whole history with it. */
function requireText(reply: Reply): void {
  if (!reply.text.trim()) throw new BridgeError("service-failed", "the summary came back empty");
}

/** Replaces the conversation inside a summary request with notes on its parts, until the request fits. */
async function condense(call: SideCall, request: string, room: number, bill: Reply): Promise<string> {
  if (estimateTokens(request) <= room) return request;
  const [start, end] = findConversation(request);
  let conversation = request.slice(start, end);
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const parts = split(conversation, room);
    const notes: string[] = [];
    for (const [index, part] of parts.entries()) {
      const place = `part ${index + 1} of ${parts.length}`;
      notes.push(`[Notes on ${place}]\n${await takeNotes(call, part, place, bill)}`);
    }
    conversation = notes.join("\n\n");
    const condensed = `${request.slice(0, start)}\n${conversation}\n${request.slice(end)}`;
    if (estimateTokens(condensed) <= room) return condensed;
  }
  const remedy = "Choose a model with a larger window, or start a new session.";
  throw new BridgeError("request-rejected", "its notes on the conversation stay too large to summarise", { remedy });
}

/** Hosts mostly put the history between these tags, and may name the tags again in the request around it. */
function findConversation(request: string): [start: number, end: number] {
  const [start, end] = [request.indexOf(OPEN), request.lastIndexOf(CLOSE)];
  const isTheBulk = start >= 0 && end - start > request.length / 2;
  return isTheBulk ? [start + OPEN.length, end] : [UNMARKED_EDGE, request.length - UNMARKED_EDGE];
}

/** Cuts text into parts of at most `room` tokens, at a line's end where there is one nearby. */
function split(text: string, room: number): string[] {
  const parts: string[] = [];
  for (let rest = text; rest; ) {
    let length = rest.length;
    while (estimateTokens(rest.slice(0, length)) > room) {
      length = Math.floor((0.95 * length * room) / estimateTokens(rest.slice(0, length)));
    }
    const lineEnd = rest.lastIndexOf("\n", length - 1) + 1;
    if (length < rest.length && lineEnd > length / 2) length = lineEnd;
    else if (!rest.slice(0, length).isWellFormed() && length > 1) length--;
    parts.push(rest.slice(0, length));
    rest = rest.slice(length);
  }
  return parts;
}

async function takeNotes(call: SideCall, part: string, place: string, bill: Reply): Promise<string> {
  const text =
    `Below is ${place} of a conversation that is too long to summarise at once.\n\n<part>\n${part}\n</part>\n\n` +
    "Write compact notes on this part for whoever summarises the whole. Keep the user's requests and constraints, " +
    "decisions, exact paths, names and errors, and what is done or still open. Do not continue the conversation.";
  const reply = new Reply();
  const events = askAside(
    { ...call, request: { ...call.request, instructions: undefined } },
    { text, images: [] },
    reply,
  );
  // The text is collected in `reply`, so the events only have to be read to their end.
  for await (const _ of events) continue;
  const { spend } = reply.end("stop");
  if (spend) bill.addUsage(spend);
  if (!call.signal.aborted) requireText(reply);
  return reply.text;
}
