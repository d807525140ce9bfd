// History is kept the way the protocol intends: in the client's blob store, named by a checkpoint.
import { createHash } from "node:crypto";
import type { Channel } from "./channel.ts";
import type { Blob, Messages, State, WireImage, WireToolCall } from "./messages.ts";
import { decode, encode } from "./schema.ts";
import {
  assistantMessage,
  callsIn,
  firstMessageIn,
  type ModelCall,
  parse,
  resultMessage,
  serialize,
  type StoredMessage,
  summaryMessage,
  SYSTEM_MESSAGE,
  toEntries,
  userMessage,
} from "./stored-messages.ts";
import { type Image, type Summarizer, View } from "./view.ts";

const INTERRUPTED = "Error: the user interrupted this call.";

/** A blob is sent to the client by the first checkpoint that names it. `data` is absent once that is done. */
const blobOf = (data: Buffer): Blob => ({ id: createHash("sha256").update(data).digest(), data });

export class Conversation {
  view = new View("", [], Infinity);
  blobsFetched = 0;
  /** Whether this run wrote the agent's first message. */
  isFirstTurn = false;
  /** Stores further messages in a form that the client cannot read. */
  isOpaque = false;
  readonly #channel: Channel;
  readonly #start: State;
  #messages: Blob[];
  #summary?: Blob;
  /** The turn's user message, the state before it, and the turn's steps. */
  #turn?: { user: Blob; before: Blob; steps: Blob[] };
  /** The model's messages whose calls still lack results. */
  readonly #pending = new Set<StoredMessage>();
  #unsavedText = "";
  /** Checkpoints go out in order, also when a script has several calls under way. */
  #lastWrite: Promise<void> = Promise.resolve();

  constructor(channel: Channel, state: State = {}) {
    this.#channel = channel;
    this.#start = state;
    this.#messages = (state.messages ?? []).map((id) => ({ id }));
    this.#summary = state.summary && { id: state.summary };
  }

  /** `opening` is the first message that this run's rules and tools would make. Only a new agent gets it. */
  async load(opening: string, window: number, prefetched: Blob[] = []): Promise<void> {
    const read = async ({ id }: Blob) => prefetched.find((blob) => blob.id.equals(id))?.data ?? this.#get(id);
    const stored = (await Promise.all(this.#messages.map(read))).map((data) => data && parse(data.toString()));
    const firstMessage = firstMessageIn(stored);
    this.view = new View(firstMessage ?? opening, toEntries(stored), window);
    this.isFirstTurn = firstMessage === undefined;
    if (this.isFirstTurn) this.#messages.unshift(...this.#store([SYSTEM_MESSAGE, { role: "user", content: opening }]));
  }

  async loadImage({ mimeType, data, blob, blobId }: WireImage): Promise<Image> {
    const bytes = data ?? blob?.data ?? (blobId && (await this.#get(blobId)));
    return { mimeType, data: bytes?.toString("base64") };
  }

  /** Closes the calls that a stopped run left pending, and adds the user's message. */
  beginTurn(text: string, images: Image[]): void {
    for (const message of (this.#start.pendingToolCalls ?? []).map(parse)) {
      this.#append(message, ...callsIn(message).map((call) => resultMessage(call, INTERRUPTED)));
    }
    this.#append(userMessage(text, images));
    const before = blobOf(encode("State", this.#start));
    this.#turn = { user: blobOf(encode("UserMessage", { text, stateBefore: before.id })), before, steps: [] };
  }

  addSteer(text: string): void {
    this.endText();
    this.#append(userMessage(text));
  }

  addText(text: string): void {
    this.#unsavedText += text;
  }

  /** Turns the text added so far into one assistant message. */
  endText(): void {
    if (this.#unsavedText) this.#append(assistantMessage(this.#takeText()));
  }

  /** The model's message stays out of the history until the returned function has the results of all its calls. */
  beginCalls(calls: ModelCall[]): (results: { text: string; images?: Image[] }[]) => void {
    const message = assistantMessage(this.#takeText(), calls);
    const pending = { ...message, providerOptions: { cursor: { pendingToolCallStartedAtMs: Date.now() } } };
    this.#pending.add(pending);
    return (results) => {
      this.#pending.delete(pending);
      this.#append(
        message,
        ...calls.map((call, at) => resultMessage(call, results[at]?.text ?? "", results[at]?.images)),
      );
    };
  }

  /** Adds a finished call to the turn as an editor would show it, which the service stores beside the messages. */
  recordCall(call: WireToolCall): void {
    this.#addStep({ call });
  }

  /** Makes the view fit the window, and returns the summary if that took one. */
  fit(summarize: Summarizer): string | undefined {
    const summary = this.view.compact(summarize);
    if (summary !== undefined) this.#summary = blobOf(encode("Text", { text: summary }));
    if (this.view.cut() || summary !== undefined) this.#storeView();
    return summary;
  }

  replaceWithSummary(text: string): void {
    this.view.replace([{ role: "summary", text }]);
    this.#summary = blobOf(encode("Text", { text }));
    this.#storeView();
  }

  /** Like the service, it writes the turn's blob anew each time, with the ids of all its steps so far. */
  checkpoint(): Promise<void> {
    const ids = (blobs: Blob[]) => blobs.map(({ id }) => id);
    const { user, before, steps = [] } = this.#turn ?? {};
    const turn = user && blobOf(encode("Turn", { agent: { user: user.id, steps: ids(steps) } }));
    const checkpoint: State = {
      messages: ids(this.#messages),
      pendingToolCalls: [...this.#pending].map((message) => serialize(message, this.isOpaque)),
      tokens: { used: this.view.tokens, max: this.view.window },
      summary: this.#summary?.id,
      turns: [...(this.#start.turns ?? []), ...(turn ? [turn.id] : [])],
    };
    const blobs = [...this.#messages, this.#summary, before, user, ...steps, turn];
    const puts = blobs.flatMap((blob) => (blob?.data ? this.#put(blob) : []));
    this.#lastWrite = Promise.all([this.#lastWrite, ...puts]).then(() => this.#channel.send({ checkpoint }));
    return this.#lastWrite;
  }

  /** Asks the client for the state before each earlier turn's message, as the service does to go back to one. */
  async readEarlierStates(): Promise<(State | undefined)[]> {
    const read = async <Name extends keyof Messages>(name: Name, id?: Buffer) => {
      const data = id && (await this.#get(id));
      return data && decode(name, data);
    };
    const stateBefore = async (turnId: Buffer) => {
      const user = await read("UserMessage", (await read("Turn", turnId))?.agent.user);
      return read("State", user?.stateBefore);
    };
    return Promise.all((this.#start.turns ?? []).map(stateBefore));
  }

  #takeText(): string {
    const text = this.#unsavedText;
    this.#unsavedText = "";
    if (text) this.#addStep({ assistant: { text } });
    return text;
  }

  #addStep(step: Messages["Step"]): void {
    this.#turn?.steps.push(blobOf(encode("Step", step)));
  }

  #append(...messages: StoredMessage[]): void {
    this.#messages.push(...this.#store(messages));
    this.view.add(...toEntries(messages));
  }

  #store(messages: StoredMessage[]): Blob[] {
    return messages.map((message) => blobOf(Buffer.from(serialize(message, this.isOpaque))));
  }

  /** For a view that holds no more than a summary and a user message. */
  #storeView(): void {
    const rest = this.view.entries.map(({ role, text = "", images }) =>
      role === "summary" ? summaryMessage(text) : userMessage(text, images),
    );
    this.#messages = this.#store([SYSTEM_MESSAGE, { role: "user", content: this.view.firstMessage }, ...rest]);
  }

  async #get(id: Buffer): Promise<Buffer | undefined> {
    this.blobsFetched++;
    const [reply] = await this.#channel.request("kv", { get: { id } });
    return reply?.get?.data;
  }

  async #put(blob: Blob): Promise<void> {
    const set = { ...blob };
    blob.data = undefined;
    await this.#channel.request("kv", { set });
  }
}
