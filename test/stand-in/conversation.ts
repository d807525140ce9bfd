// History is kept the way the protocol intends: in the client's blob store, named by a checkpoint.
import { createHash } from "node:crypto";
import type { Channel } from "./channel.ts";
import type { Blob, State, WireImage, WireToolCall } from "./messages.ts";
import { encode } from "./schema.ts";

/** A `missing` entry is one that the checkpoint names and the client could not supply. */
export type HistoryEntry =
  | { role: "user" | "assistant" | "summary"; text: string }
  | { role: "tool"; id: string; name: string; args: Record<string, unknown>; text: string }
  | { role: "missing"; text?: undefined };

/** `data` is base64. */
export type Image = { mimeType?: string; data?: string };

// `role` and `content` are what the SDK's transcript writer reads; `standIn` is what scripts get back.
const toBlob = (entry: HistoryEntry) =>
  Buffer.from(JSON.stringify({ role: entry.role, content: [{ type: "text", text: entry.text }], standIn: entry }));

function fromBlob(data?: Buffer): HistoryEntry {
  if (!data) return { role: "missing" };
  const blob: { standIn: HistoryEntry } = JSON.parse(data.toString());
  return blob.standIn;
}

export class Conversation {
  /** Oldest first. */
  messages: HistoryEntry[] = [];
  blobsFetched = 0;
  /** This turn's finished calls of Cursor's own tools. */
  readonly ownCalls: WireToolCall[] = [];
  readonly #channel: Channel;
  #state: State & { messages: Buffer[]; turns: Buffer[] };
  #unsavedText = "";

  constructor(channel: Channel, state: State = {}) {
    this.#channel = channel;
    // Copied, so that the recorded request still shows what the client sent.
    this.#state = { ...state, messages: [...(state.messages ?? [])], turns: [...(state.turns ?? [])] };
  }

  async load(prefetched: Blob[] = []): Promise<void> {
    const read = async (id: Buffer) => prefetched.find((blob) => blob.id.equals(id))?.data ?? this.#get(id);
    this.messages = (await Promise.all(this.#state.messages.map(read))).map(fromBlob);
  }

  async loadImage({ mimeType, data, blob, blobId }: WireImage): Promise<Image> {
    const bytes = data ?? blob?.data ?? (blobId && (await this.#get(blobId)));
    return { mimeType, data: bytes?.toString("base64") };
  }

  addText(text: string): void {
    this.#unsavedText += text;
  }

  /** Turns the text added so far into one assistant message. */
  endText(): void {
    if (this.#unsavedText) this.messages.push({ role: "assistant", text: this.#unsavedText });
    this.#unsavedText = "";
  }

  async recordTurn(userText: string, assistantText: string): Promise<void> {
    const [user, ...steps] = await Promise.all([
      this.#put(encode("UserMessage", { text: userText })),
      ...this.ownCalls.map((call) => this.#put(encode("Step", { call }))),
      this.#put(encode("Step", { assistant: { text: assistantText } })),
    ]);
    this.#state.turns.push(await this.#put(encode("Turn", { agent: { user, steps } })));
  }

  async replaceWithSummary(text: string): Promise<void> {
    this.messages = [{ role: "summary", text }];
    this.#state = { messages: [], turns: this.#state.turns, summary: await this.#put(encode("Text", { text })) };
  }

  async checkpoint(pendingToolCalls?: string[]): Promise<void> {
    this.endText();
    const unsaved = this.messages.slice(this.#state.messages.length);
    this.#state.messages.push(...(await Promise.all(unsaved.map((message) => this.#put(toBlob(message))))));
    this.#channel.send({ checkpoint: { ...this.#state, pendingToolCalls } });
  }

  async #get(id: Buffer): Promise<Buffer | undefined> {
    this.blobsFetched++;
    const [reply] = await this.#channel.request("kv", { get: { id } });
    return reply?.get?.data;
  }

  async #put(data: Buffer): Promise<Buffer> {
    const id = createHash("sha256").update(data).digest();
    await this.#channel.request("kv", { set: { id, data } });
    return id;
  }
}
