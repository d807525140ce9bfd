// A client does not always get a reply as Cursor wrote it: JSON is taken out of its code fence, and a failed first
// attempt is hidden. Its next history would then look edited, and be sent again. So the original is put back first.
import { createHash } from "node:crypto";
import { digestOf, LONG_REPLY } from "../../contract/records.ts";
import { type AssistantMessage, isTransient, type Message, type StepRequest } from "../../contract/step.ts";

export interface Original {
  /** The failed attempt and our correction, which came before the reply. */
  hidden: Message[];
  /** The reply's text, if the client got another. */
  text?: string;
}

type Conversation = Pick<StepRequest, "messages" | "instructions" | "workspace">;

const MAX_REPLIES = 500;
const UNALTERED: Original = { hidden: [] };

/** It is kept in memory. After a restart, such a conversation is sent again once. */
export class Originals {
  /** By the digest of the client's history up to and including the reply. Oldest first. */
  readonly #originals = new Map<string, Original>();

  /** The conversation and the reply are as the client knows them. */
  note(conversation: Conversation, reply: AssistantMessage, original: Original): void {
    const messages = [...conversation.messages, reply];
    const isAltered = original.hidden.length > 0 || original.text !== undefined;
    if (!isAltered && messages.some(hasCall)) return;
    const key = digestsOf({ ...conversation, messages }).at(-1) ?? "";
    const earlier = this.#originals.get(key);
    // Two conversations that read alike cannot be told apart, so neither may be given the other's failed attempt.
    const isContested = earlier !== undefined && JSON.stringify(earlier.hidden) !== JSON.stringify(original.hidden);
    this.#originals.delete(key);
    this.#originals.set(key, isAltered && !isContested ? original : UNALTERED);
    const [oldest = ""] = this.#originals.keys();
    if (this.#originals.size > MAX_REPLIES) this.#originals.delete(oldest);
  }

  restore(conversation: Conversation): Message[] {
    if ([...this.#originals.values()].every((original) => original === UNALTERED)) return conversation.messages;
    const digests = digestsOf(conversation);
    return conversation.messages.flatMap((message, index): Message[] => {
      const { hidden, text } = this.#originals.get(digests[index] ?? "") ?? UNALTERED;
      return [...hidden, text === undefined ? message : { role: "assistant", content: [{ type: "text", text }] }];
    });
  }
}

function hasCall({ content }: Message): boolean {
  return content.some((part) => part.type === "tool-call");
}

/**
 * For each reply, a digest of the history up to it. Other messages get an empty string. Until a call or a long reply shows
 * whose conversation it is, the instructions, the folder and the reminders count too.
 */
function digestsOf({ messages, instructions, workspace }: Conversation): string[] {
  const hash = createHash("sha256");
  let context: string | undefined = digestOf(JSON.stringify([instructions, workspace]));
  return messages.map((message) => {
    hash.update(JSON.stringify([message.role, identityOf(message)]));
    if (hasCall(message) || (message.role === "assistant" && identityOf(message).length >= LONG_REPLY))
      context = undefined;
    if (message.role === "assistant")
      return hash
        .copy()
        .update(context ?? "")
        .digest("hex");
    context &&= digestOf(context + JSON.stringify(message.content.filter(isTransient)));
    return "";
  });
}

/** Leaves out what clients rewrite: reminders, old results, white space around a text, and the text beside calls. */
function identityOf(message: Message): string {
  if (message.role === "tool") return message.callId;
  const calls = message.content.flatMap((part) => (part.type === "tool-call" ? part.id : []));
  const texts = message.content.flatMap((part) => {
    if (part.type === "image") return part.data;
    return part.type === "text" && !part.transient ? part.text : [];
  });
  return calls.join() || texts.join("").trim();
}
