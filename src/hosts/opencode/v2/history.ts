// What the plugin has put into an OpenCode 2 session for the user's eyes, and what a model gets in its place.
import type { Plugin } from "@opencode/plugin";
import type { SessionRequest } from "@opencode/plugin/promise/session";
import { CARD_ID_PREFIX, noteOn } from "../../../contract/cards.ts";
import { PROVIDER_ID } from "../../provider.ts";
import type { Origin } from "../cards.ts";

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
  const isAnswered = messages.at(-1)?.role === "assistant" && request.messages.slice(-1).some(isNotice);
  request.messages = [...messages, ...(isAnswered ? request.messages.slice(-1) : [])].map(withNotes);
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

/** Puts a reply's cards into words. Other providers refuse a history with a call of a tool that they do not have. */
function withNotes(message: Message): Message {
  if (message.role !== "assistant" || !message.content.some(isDisplayOnly)) return message;
  const results = new Map(message.content.filter(isResult).map((part) => [part.id, part.result]));
  const content = message.content.flatMap((part): Part[] => {
    if (!isDisplayOnly(part)) return [part];
    const origin = part.type === "tool-call" ? (part.input as { cursor?: Origin } | undefined)?.cursor : undefined;
    if (part.type !== "tool-call" || !origin) return [];
    const result = results.get(part.id);
    const state = result?.type === "text" ? "done" : "failed";
    return [{ type: "text", text: noteOn({ ...origin, state, output: outputOf(result) }) }];
  });
  return Object.assign(Object.create(Object.getPrototypeOf(message)) as Message, message, { content });
}

/** Whether this is a card, or a call that the model announced and then abandoned. Our ids tell them from others'. */
function isDisplayOnly(part: Part): boolean {
  if (part.type !== "tool-call" && part.type !== "tool-result") return false;
  return part.providerExecuted === true && (part.id.startsWith(CARD_ID_PREFIX) || /^call_[\w-]{12}$/.test(part.id));
}

function outputOf(result: ResultPart["result"] | undefined): string {
  if (result?.type === "error") return (result.value as { error?: { message?: string } }).error?.message ?? "";
  return typeof result?.value === "string" ? result.value : "";
}
