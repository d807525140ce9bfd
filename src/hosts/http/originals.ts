// A client does not always get a reply as Cursor wrote it: JSON is taken out of its code fence, and a failed first
// attempt is hidden. Its next history would then look edited, and be sent again. So the original is put back first.
import { createHash } from "node:crypto";
import type { AssistantMessage, Message } from "../../contract/step.ts";

export interface Original {
  /** The failed attempt and our correction, which came before the reply. */
  hidden: Message[];
  /** The reply's text, if the client got another. */
  text?: string;
}

const MAX_REPLIES = 500;

/** It is kept in memory. After a restart, such a conversation is sent again once. */
export class Originals {
  /** By the digest of the client's history up to and including the reply. Oldest first. */
  readonly #originals = new Map<string, Original>();

  /** `history` and `reply` are as the client knows them. */
  note(history: Message[], reply: AssistantMessage, original: Original): void {
    const isAltered = original.hidden.length > 0 || original.text !== undefined;
    if (!isAltered && this.#originals.size === 0) return;
    const key = digestsOf([...history, reply]).at(-1) ?? "";
    this.#originals.delete(key);
    if (isAltered) this.#originals.set(key, original);
    const [oldest = ""] = this.#originals.keys();
    if (this.#originals.size > MAX_REPLIES) this.#originals.delete(oldest);
  }

  restore(history: Message[]): Message[] {
    if (this.#originals.size === 0) return history;
    const digests = digestsOf(history);
    return history.flatMap((message, index): Message[] => {
      const { hidden = [], text } = this.#originals.get(digests[index] ?? "") ?? {};
      return [...hidden, text === undefined ? message : { role: "assistant", content: [{ type: "text", text }] }];
    });
  }
}

/** For each reply, a digest of the history up to it. Other messages get an empty string. */
function digestsOf(history: Message[]): string[] {
  const hash = createHash("sha256");
  return history.map((message) => {
    hash.update(JSON.stringify([message.role, identityOf(message)]));
    return message.role === "assistant" ? hash.copy().digest("hex") : "";
  });
}

/** Leaves out what clients rewrite: reminders, old results, white space around a text, and the text beside calls. */
function identityOf(message: Message): string {
  if (message.role === "tool") return message.callId;
  const calls = message.content.flatMap((part) => (part.type === "tool-call" ? part.id : []));
  const texts = message.content.flatMap((part) => (part.type === "text" && !part.transient ? part.text : []));
  return calls.join() || texts.join("").trim();
}
