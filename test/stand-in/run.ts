// The object a script receives: what the client sent, and the things a backend can do in reply.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { windowOf } from "../../src/models/facts.ts";
import type { Channel } from "./channel.ts";
import type { ConnectError } from "./connect.ts";
import { Conversation } from "./conversation.ts";
import type { Action, ClientMessage, RunRequest, State, Update, Usage } from "./messages.ts";
import { type NativeArgs, type NativeKind, type NativeResult, requestNative } from "./native.ts";
import { OwnTools } from "./own-tools.ts";
import { READ_MORE, readToEnd, type WholeResult } from "./paging.ts";
import { type Origin, RunRecord } from "./run-record.ts";
import {
  type CallRecord,
  instructionsFor,
  type Tool,
  type ToolArgs,
  type ToolCall,
  ToolCaller,
  type ToolResult,
  withId,
} from "./tools.ts";
import { type Summarizer, type View, writeFirstMessage } from "./view.ts";

/** Plays the model. The turn ends when it returns or its promise resolves; the value is ignored. */
export type Script = (run: Run) => unknown;

type Outcome = "running" | "finished" | "cancelled" | "client-closed" | "dropped" | `failed:${string}`;
type Steer = { id: string; text: string; messageId?: string; taken?: boolean };

export interface Habits {
  heartbeatMs: number;
  /** A tool result with more text than this is hidden from the script, as Cursor hides it from the model. */
  spillOverBytes: number;
  /**
   * The service writes a checkpoint when the model has made its calls, when their results are in, and at the turn's end.
   * `lagging` leaves out the second kind, and `final` the first too. `unreadable` stores messages that are not JSON.
   */
  checkpoints: "current" | "lagging" | "final" | "unreadable";
  /** The model's true window in tokens, if it is not the listed one. */
  window?: number;
  summarizer: Summarizer;
}

interface BatchOptions {
  /** Spaces the calls out. */
  gapMs?: number;
  /** Where the call count is sent, if at all. */
  listed?: "before" | "after" | false;
  /** Schema look-ups to send ahead of the calls. The count includes them. */
  lookups?: number;
}

// Values of Cursor's error enum.
const CUSTOM_MESSAGE = 29;
const RESOURCE_EXHAUSTED = 41;
const USAGE_KEYS: (keyof Usage)[] = ["input", "output", "cacheRead", "cacheWrite", "reasoning"];

export class Run extends RunRecord {
  /** The tools that can be called, and that a look-up finds. The model has been told only of those in its view. */
  readonly tools: Tool[];
  /** A script may change these for its own run. */
  readonly habits: Habits;
  readonly toolCalls: CallRecord[];
  /** Cursor's own tools. */
  readonly own: OwnTools;
  readonly steers: Steer[] = [];
  readonly clientMessages: (ClientMessage & { at: number })[] = [];
  /** The usage of each model call that has ended. */
  readonly reported: Usage[] = [];
  /** If a script turns this off, the client learns only the turn's total. */
  reportsModelCalls = true;
  outcome: Outcome = "running";
  readonly #channel: Channel;
  readonly #conversation: Conversation;
  readonly #caller: ToolCaller;
  readonly #ended = Promise.withResolvers<void>();
  readonly #total: Usage = {};
  #heartbeat?: NodeJS.Timeout;
  #said = "";
  #nextUsage?: Usage;
  /** The size of the view when the current model call began, and how much of it the call before had read. */
  #input = 0;
  #cacheRead = 0;

  constructor(channel: Channel, request: RunRequest, origin: Origin, habits: Habits) {
    super(request, origin);
    this.habits = { ...habits };
    this.#channel = channel;
    this.#conversation = new Conversation(channel, request.state);
    this.#caller = new ToolCaller(channel, this.#conversation, request.mcp?.tools);
    this.own = new OwnTools(channel, this.#conversation, (tool) => this.offers(tool));
    this.tools = this.#caller.tools;
    this.toolCalls = this.#caller.records;
    channel.on("message", (message) => this.clientMessages.push({ at: Date.now(), ...message }));
    channel.on("action", (action) => this.#onAction(action));
    if (this.signal.aborted) this.#onClose();
    else this.signal.addEventListener("abort", () => this.#onClose());
  }

  /** Resolves once the stream is over and `outcome` is final, whatever the script is still waiting for. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Aborted once the stream is over, whoever ended it. */
  get signal(): AbortSignal {
    return this.#channel.signal;
  }

  /** What the model reads. A script should judge by nothing else. */
  get view(): View {
    return this.#conversation.view;
  }

  /** What the model has had to read for the first time in this run. For a new agent, that includes the rule and tools. */
  get newBytes(): number {
    return this.view.addedBytes + (this.#conversation.isFirstTurn ? Buffer.byteLength(this.view.firstMessage) : 0);
  }

  get blobsFetched(): number {
    return this.#conversation.blobsFetched;
  }

  update(update: Update): void {
    this.#channel.send({ update });
  }

  sleep(ms: number): Promise<void> {
    return delay(ms, undefined, { signal: this.signal });
  }

  text(text: string): void {
    this.#said += text;
    this.#conversation.addText(text);
    this.update({ text: { text } });
  }

  thinking(...deltas: string[]): void {
    for (const text of deltas) this.update({ thinking: { text } });
    this.update({ thinkingDone: { ms: 1 } });
  }

  /** Sets the usage of the current model call. Otherwise its input is the size of the view. */
  usage(usage: Usage): void {
    this.#nextUsage = usage;
  }

  async callTool(name: string, args?: ToolArgs, options?: BatchOptions & { id?: string }): Promise<ToolResult> {
    const [result] = await this.callTools([{ name, args, id: options?.id }], options);
    if (!result) throw new Error(`no result for ${name}`);
    return result;
  }

  /** Calls a tool as a model that follows anycursor's paging notes to the end of the result. */
  async readAll(name: string, args?: ToolArgs): Promise<WholeResult> {
    const { text } = await this.callTool(name, args);
    return readToEnd(text, async (next) => (await this.callTool(READ_MORE, next)).text);
  }

  /** Ends the current model call with tool calls and resolves with their results. */
  async callTools(calls: ToolCall[], options: BatchOptions = {}): Promise<ToolResult[]> {
    const { gapMs = 0, listed = "after", lookups = 0 } = options;
    const announce = () => this.update({ toolsListed: { count: calls.length + lookups } });
    const running: Promise<ToolResult>[] = [];
    const made = calls.map(withId);
    if (listed === "before") announce();
    for (let sent = 0; sent < lookups; sent++) this.lookUpSchema(made[sent]?.name);
    const endCalls = this.#conversation.beginCalls(made);
    if (this.habits.checkpoints !== "final") await this.#writeCheckpoint();
    for (const call of made) {
      if (gapMs && running.length) await this.sleep(gapMs);
      const result = this.#caller.call(call);
      result.catch(() => {}); // reported by Promise.all below
      running.push(result);
    }
    if (listed === "after") announce();
    const results = await Promise.all(running);
    endCalls(results);
    this.#endModelCall();
    this.#beginModelCall();
    if (["current", "unreadable"].includes(this.habits.checkpoints)) await this.#writeCheckpoint();
    return results;
  }

  /** Starts a lone tool call. The returned function ends it with an error, whether or not the client has replied. */
  abandonTool(name: string, args?: ToolArgs): () => void {
    const giveUp = this.#caller.abandon(withId({ name, args }));
    this.update({ toolsListed: { count: 1 } });
    return giveUp;
  }

  /** Sends only the early notice of a call, and returns the id for `callTool`. */
  nameTool(name: string): string {
    return this.#caller.name(name);
  }

  /** Looks up one tool's schema, or all of them. The service answers that by itself, with the text that is returned. */
  lookUpSchema(name?: string): string {
    return this.#caller.lookUpSchema(name);
  }

  /** Reports the start of a native shell call without asking the client to run it. */
  announceShell(command: string): void {
    this.#caller.announceShell(command);
  }

  /** Asks the client for built-in work: shell, shellStream, read, write, delete, ls, grep, fetch... */
  async native<Kind extends NativeKind>(kind: Kind, args: NativeArgs<Kind> = {}): Promise<NativeResult<Kind>> {
    const result = await requestNative(this.#channel, kind, args);
    if (kind !== "context") this.toolCalls.push({ native: kind, args, result });
    return result;
  }

  /** Writes a checkpoint that has the text so far, as the service does when a model call fails halfway. */
  checkpoint(): Promise<void> {
    this.#conversation.endText();
    return this.#writeCheckpoint();
  }

  readEarlierStates(): Promise<(State | undefined)[]> {
    return this.#conversation.readEarlierStates();
  }

  /** Compacts now, however small the view is. Nothing is kept but the first message and this text. */
  summarize(text: string): void {
    this.#conversation.replaceWithSummary(text);
    this.#reportSummary(text);
  }

  /** Resolves once `takeSteers` has something to take. Rejects if the stream closes first. */
  async waitForSteer(): Promise<void> {
    while (this.steers.every((steer) => steer.taken)) await once(this.#channel, "action", { signal: this.signal });
  }

  /** Hands the model every steer received so far, and returns their texts. */
  takeSteers(): string[] {
    const waiting = this.steers.filter((steer) => !steer.taken);
    for (const steer of waiting) {
      steer.taken = true;
      this.#conversation.addSteer(steer.text);
      this.update({ injection: { id: steer.id, state: { delivered: {} } } });
      this.update({ userAppended: { message: { text: steer.text, id: steer.messageId } } });
    }
    return waiting.map((steer) => steer.text);
  }

  /** Ends the stream with a Connect error. */
  fail(code: string, message = `stand-in: ${code}`, details?: ConnectError["details"]): void {
    this.#settle(`failed:${code}`);
    this.#channel.end({ code, message, details });
  }

  /** Ends the stream as the service does for a final refusal, a spent quota included: with a title and a detail. */
  refuse(title: string, detail?: string): void {
    this.fail("resource_exhausted", "Error", { error: CUSTOM_MESSAGE, title, detail, retryable: false });
  }

  /** Ends the stream as the service does when a model is overloaded. The SDK drops the title and the detail. */
  overload(): void {
    const text = { title: "High Load", detail: "Try again in a few moments." };
    this.fail("resource_exhausted", "Error", { error: RESOURCE_EXHAUSTED, ...text, retryable: true });
  }

  drop(): void {
    this.#settle("dropped");
    this.#channel.drop();
  }

  /** Goes silent, heartbeats included, until the client gives up. */
  stall(): Promise<void> {
    clearInterval(this.#heartbeat);
    return this.sleep(2 ** 31 - 1);
  }

  async play(script: Script): Promise<void> {
    const { heartbeatMs, spillOverBytes } = this.habits;
    if (this.signal.aborted) return;
    this.#heartbeat = setInterval(() => this.update({ heartbeat: {} }), heartbeatMs);
    try {
      await this.#prepare();
      this.#caller.spill = { overBytes: spillOverBytes, projectFolder: this.context.env?.projectFolder ?? "" };
      await script(this);
      if (!this.signal.aborted) await this.#finish();
    } catch (error) {
      if (!this.signal.aborted) this.fail("invalid_argument", `stand-in script threw: ${inspect(error)}`);
    }
  }

  toJSON(): Record<string, unknown> {
    const omitted = ["request", "clientMessages", "context", "habits"];
    return { ...Object.fromEntries(Object.entries(this).filter(([key]) => !omitted.includes(key))), reply: this.#said };
  }

  async #prepare(): Promise<void> {
    const { user, resume } = this.request.action;
    this.context = (user ?? resume)?.context ?? (await this.native("context"))?.success?.context ?? {};
    const { rules = [], nonFileRules = [], env } = this.context;
    this.wire.rule = [...rules, ...nonFileRules].map(({ content }) => content).join("\n");
    this.workspacePaths = env?.workspacePaths;
    const opening = writeFirstMessage({
      workspace: this.workspacePaths?.join("\n"),
      rule: this.wire.rule,
      toolNames: this.tools.map(({ name }) => name),
      toolInstructions: instructionsFor(this.tools),
    });
    this.#conversation.isOpaque = this.habits.checkpoints === "unreadable";
    await this.#conversation.load(opening, this.habits.window ?? this.#listedWindow(), this.request.prefetched);
    const images = user?.message.selected?.images ?? [];
    this.images = await Promise.all(images.map((image) => this.#conversation.loadImage(image)));
    if (user) this.#conversation.beginTurn(this.wire.prompt, this.images);
    this.#input = this.request.state?.tokens?.used ?? 0;
    this.#beginModelCall();
    this.history = [...this.view.entries];
    if (user) this.prompt = this.history.pop()?.text ?? "";
  }

  /** A model's larger window is granted only in Max Mode. */
  #listedWindow(): number {
    const { id = "", params, maxMode } = this.model;
    return windowOf(id, maxMode ? params.find((param) => param.id === "context")?.value : undefined);
  }

  #writeCheckpoint(): Promise<void> {
    this.#conversation.isOpaque = this.habits.checkpoints === "unreadable";
    return this.#conversation.checkpoint();
  }

  #beginModelCall(): void {
    const summary = this.#conversation.fit(this.habits.summarizer);
    if (summary !== undefined) this.#reportSummary(summary);
    this.#cacheRead = summary === undefined ? Math.min(this.#input, this.view.tokens) : 0;
    this.#input = this.view.tokens;
  }

  #reportSummary(text: string): void {
    this.update({ summaryStarted: {} });
    this.update({ summary: { text } });
    this.update({ summaryDone: {} });
  }

  #onAction({ cancel, inject }: Action): void {
    if (cancel) {
      this.#settle("cancelled");
      this.#channel.end({ code: "canceled", message: "cancelled by the client" });
    } else if (inject && !this.signal.aborted) {
      this.steers.push({ id: inject.id, text: inject.user?.message.text ?? "", messageId: inject.user?.message.id });
      this.update({ injection: { id: inject.id, state: { queued: {} } } });
    }
  }

  #endModelCall(): void {
    const usage = this.#nextUsage ?? { input: this.#input, output: 10, cacheRead: this.#cacheRead, cacheWrite: 0 };
    for (const key of USAGE_KEYS) {
      if (usage[key] !== undefined) this.#total[key] = (this.#total[key] ?? 0) + usage[key];
    }
    if (this.request.emitModelCallUsage && this.reportsModelCalls)
      this.update({ modelCallDone: { modelCallId: this.#caller.modelCallId, ...usage } });
    this.reported.push(usage);
    this.#nextUsage = undefined;
    this.#caller.modelCallId = randomUUID();
  }

  async #finish(): Promise<void> {
    this.#endModelCall();
    await this.checkpoint();
    this.update({ turnEnded: this.#total });
    this.#settle("finished");
    this.#channel.end();
  }

  #onClose(): void {
    clearInterval(this.#heartbeat);
    this.#settle("client-closed");
    this.#ended.resolve();
  }

  /** The first outcome stands, because a script can carry on after its stream is gone. */
  #settle(outcome: Outcome): void {
    if (this.outcome === "running") this.outcome = outcome;
  }
}
