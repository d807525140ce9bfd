// What the plugin has put into an OpenCode 2 session for the user's eyes, and what a model gets in its place.
import type { Plugin } from "@opencode/plugin";
import type { SessionRequest } from "@opencode/plugin/promise/session";
import { CARD_ID_PREFIX, noteOn } from "../../../contract/cards.ts";
import { PROVIDER_ID } from "../../provider.ts";
import type { CardOrigin } from "../cards.ts";

type Message = SessionRequest["messages"][number];
type Part = Message["content"][number];
type ResultPart = Extract<Part, { type: "tool-result" }>;

/** A notice is a message whose description the user sees. A model would see this text, if it were not taken out. */
const NOTICE_TEXT = "[anycursor showed the user a notice here. It needs no reply.]";

/** Shows text in a session. A server plugin has no toast, and this reaches every one of OpenCode's front ends. */
export async function showNotice({ session }: Plugin.Context, sessionID: string, text: string): Promise<void> {
  // A message that arrives during a turn would make OpenCode call the model once more.
  await session.wait({ sessionID });
  await session.synthetic({ sessionID, text: NOTICE_TEXT, description: text, resume: false });
}

/** Rewrites the history of a request that is about to go to any provider. The session itself stays as it is. */
export function prepareHistory(request: SessionRequest): void {
  const messages = request.messages.filter((message) => !isNotice(message));
  // If a notice did slip into a turn, it is all that this request has to answer.
  const last = request.messages.at(-1);
  if (last && isNotice(last) && messages.at(-1)?.role === "assistant") messages.push(last);
  request.messages = messages.map(withNotes);
  if (request.model.providerID !== PROVIDER_ID) return;
  request.options.failedCalls = messages
    .flatMap(({ content }) => content.filter(isResult))
    .filter(({ result }) => result.type === "error")
    .map(({ id }) => id);
}

function isNotice({ role, content }: Message): boolean {
  return role === "user" && content.some((part) => part.type === "text" && part.text === NOTICE_TEXT);
}

function isResult(part: Part): part is ResultPart {
  return part.type === "tool-result";
}

/**
 * Puts a reply's cards into words, and drops a call that the model announced and then abandoned. Other providers refuse
 * a history with a call of a tool that they were to run themselves and do not have.
 */
function withNotes(message: Message): Message {
  const results = new Map(message.content.filter(isResult).map((part) => [part.id, part.result]));
  const replacements = new Map<string, Part[]>();
  for (const part of message.content) {
    if (part.type !== "tool-call" || !part.providerExecuted) continue;
    const result = results.get(part.id);
    const input = (part.input ?? {}) as { cursor?: CardOrigin };
    if (part.id.startsWith(CARD_ID_PREFIX) && input.cursor) {
      const state = result?.type === "text" ? "done" : "failed";
      replacements.set(part.id, [{ type: "text", text: noteOn({ ...input.cursor, state, output: outputOf(result) }) }]);
    } else if (result?.type === "error" && Object.keys(input).length === 0) {
      replacements.set(part.id, []);
    }
  }
  if (replacements.size === 0) return message;
  const content = message.content.flatMap((part) => {
    if (part.type === "tool-call") return replacements.get(part.id) ?? part;
    return isResult(part) && replacements.has(part.id) ? [] : part;
  });
  return Object.assign({}, message, { content });
}

function outputOf(result: ResultPart["result"] | undefined): string {
  if (result?.type === "error") return (result.value as { error?: { message?: string } }).error?.message ?? "";
  return typeof result?.value === "string" ? result.value : "";
}
