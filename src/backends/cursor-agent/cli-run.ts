import { BridgeError, toBridgeError } from "../../contract/errors.ts";
import type { Run, RunEvent, RunRequest, ToolResult } from "../../contract/ports.ts";
import { toCardEvents } from "../shared/to-card.ts";
import { toDetail } from "../shared/wording.ts";
import { argumentsFor } from "./arguments.ts";
import { CliFolder } from "./cli-folder.ts";
import { type CliOptions, CliProcess, type Exit } from "./cli-process.ts";
import { Complaints } from "./complaints.ts";
import { RelayListener } from "./relay/listener.ts";
import { type FromRelay, TICKET_VARIABLE } from "./relay/protocol.ts";
import { type News, StreamReader } from "./stream-reader.ts";

/** The CLI gives up on a call after about 60 s, and tells the model that it failed. */
const CALL_LIMIT_MS = 50_000;
const START_LIMIT_MS = 60_000;
/** The CLI prints no heartbeat, and some models think for minutes without a word. */
const SILENCE_LIMIT_MS = 10 * 60_000;
const OWN_TOOL_LIMIT_MS = 60 * 60_000;

const IMAGES = {
  warning:
    "Cursor's CLI takes no attached images, so the model did not see them. The SDK backend does: run `anycursor login`.",
  note: "[The attached images could not be passed on. If they matter, tell the user that you cannot see them.]",
  inResult: "A tool's image was handed to Cursor's CLI, which may not show it to the model.",
};

interface OpenCall {
  name: string;
  since: number;
  timer: NodeJS.Timeout;
}

/** One run, as one process of the CLI. While a call is unanswered, the process waits inside our MCP server. */
export class CliRun implements Run {
  /** Resolves once nothing is left of the run. */
  readonly over: Promise<void>;
  readonly #options: CliOptions;
  readonly #request: RunRequest;
  readonly #listener: (event: RunEvent) => void;
  readonly #folder: CliFolder;
  readonly #relay: RelayListener;
  readonly #complaints: Complaints;
  readonly #reader: StreamReader;
  readonly #calls = new Map<string, OpenCall>();
  readonly #warned = new Set<string>();
  #reminders: string[] = [];
  #process?: CliProcess;
  #resumed?: string;
  #silence?: NodeJS.Timeout;
  #hasOutput = false;
  #hasEnded = false;
  #isCancelled = false;
  /** Told only once the process is gone, since the agent must be free by then. */
  #ending?: RunEvent;

  constructor(options: CliOptions, request: RunRequest, listener: (event: RunEvent) => void) {
    this.#options = options;
    this.#request = request;
    this.#listener = listener;
    this.#reader = new StreamReader(request.native !== undefined);
    this.#folder = new CliFolder(options, request.agent?.home);
    this.#complaints = new Complaints(options.redactor, request.apiKey);
    this.#relay = new RelayListener(
      () => ({ type: "welcome", tools: request.tools, cli: this.#process?.pid }),
      (message) => this.#onRelay(message),
    );
    this.over = this.#play()
      .catch((error: unknown) => this.fail(toBridgeError(error)))
      .then(() => {
        this.#relay.close();
        this.#folder.release();
        if (this.#ending && !this.#isCancelled) listener(this.#ending);
      });
  }

  answer(callId: string, { content, isError }: ToolResult): void {
    const call = this.#calls.get(callId);
    if (!call) return;
    // A host that was blocked gets here before the timer does.
    if (Date.now() - call.since >= CALL_LIMIT_MS) return this.#giveUp();
    clearTimeout(call.timer);
    this.#calls.delete(callId);
    if (content.some((part) => part.type === "image")) this.#warn(IMAGES.inResult);
    const reminders = this.#reminders.map((text) => ({ type: "text", text }) as const);
    this.#reminders = [];
    this.#relay.answer(callId, { content: [...content, ...reminders], isError });
    this.#watch(SILENCE_LIMIT_MS);
  }

  /** The only way into a running CLI is a tool's result, so the text goes with the next one. */
  steer(text: string): void {
    this.#reminders.push(text);
  }

  cancel(): Promise<void> {
    this.#isCancelled = true;
    this.#end();
    return this.over;
  }

  fail(error: BridgeError): void {
    this.#end({ type: "failed", error });
  }

  async #play(): Promise<void> {
    const { agent, prompt, apiKey } = this.#request;
    const ticket = await this.#relay.open();
    if (this.#hasEnded) return;
    this.#resumed = this.#folder.readChatId();
    if (agent?.hasHistory && !this.#resumed) throw new BridgeError("agent-lost", "it is missing or damaged");
    this.#folder.prepare(this.#request);
    const hasImages = prompt.images.length > 0;
    this.#process = new CliProcess(this.#options, {
      ...argumentsFor(this.#request, this.#folder, this.#resumed),
      env: { ...this.#folder.env, [TICKET_VARIABLE]: ticket },
      apiKey,
      input: [this.#folder.ruleToSend(), prompt.text, hasImages && IMAGES.note].filter(Boolean).join("\n\n"),
      onLine: (line, stream) => this.#onLine(line, stream),
    });
    if (hasImages) this.#warn(IMAGES.warning);
    this.#watch(START_LIMIT_MS);
    this.#onExit(await this.#process.exited);
  }

  #onLine(text: string, stream: "stdout" | "stderr"): void {
    if (this.#hasEnded) return;
    if (stream === "stderr") return this.#apply({ type: "plain", text });
    this.#silence?.refresh();
    for (const news of this.#reader.read(text)) this.#apply(news);
  }

  #apply(news: News): void {
    if (this.#hasEnded) return;
    switch (news.type) {
      case "text":
      case "thinking":
        this.#hasOutput = true;
        return this.#listener(news);
      case "chat":
        return this.#onChat(news.id);
      case "done":
        if (news.usage) this.#listener({ type: "run-totalled", usage: news.usage });
        return this.#finish();
      case "plain":
      case "error":
        this.#options.log("debug", news.text, { from: "cli" });
        this.#complaints.add(news.text);
        if (news.type === "error" || this.#complaints.isStuck) this.fail(this.#complaints.toError());
        return;
      case "restarted":
        if (this.#hasOutput) this.fail(new BridgeError("connection-lost", "the CLI began its reply again"));
        return;
      case "own-tool":
        this.#hasOutput = true;
        this.#watch(news.call.state === "running" ? OWN_TOOL_LIMIT_MS : SILENCE_LIMIT_MS);
        return toCardEvents(news.call, this.#options.redactor).forEach((event) => this.#listener(event));
      case "native-tool":
        return this.fail(new BridgeError("native-tool", toDetail(news.kind, this.#options.redactor)));
      case "native-read":
        return this.#warn(`Cursor's CLI ran its own ${news.kind} tool, outside your tool's permissions.`);
      case "call-refused":
        return this.fail(new BridgeError("cli-unusable", "its permissions, or your team's, refuse MCP tools"));
      case "call-failed":
        if ([...this.#calls.values()].some(({ name }) => name === (news.name ?? name))) this.#giveUp();
    }
  }

  #onChat(id: string): void {
    if (this.#request.agent?.hasHistory && id !== this.#resumed) {
      return this.fail(new BridgeError("agent-lost", "the CLI opened another chat"));
    }
    if (id !== this.#resumed) this.#folder.saveChatId(id);
    this.#watch(SILENCE_LIMIT_MS);
  }

  #onRelay(message: FromRelay): void {
    if (this.#hasEnded) return;
    if (message.type === "given-up") return this.#calls.has(message.id) ? this.#giveUp() : undefined;
    const timer = setTimeout(() => this.#giveUp(), CALL_LIMIT_MS).unref();
    this.#calls.set(message.id, { name: message.name, since: Date.now(), timer });
    this.#hasOutput = true;
    this.#watch(SILENCE_LIMIT_MS);
    this.#listener(message);
  }

  #onExit(exit: Exit): void {
    for (const news of this.#reader.flush()) this.#apply(news);
    if (this.#reader.hasWholeAnswer) this.#finish();
    else this.fail(this.#complaints.toError(exit));
  }

  #finish(): void {
    // An answer that did not wait for a result rests on one that the CLI made up.
    if (this.#calls.size > 0) return this.#giveUp();
    if (this.#request.tools.length > 0 && !this.#relay.wasReached) {
      return this.fail(new BridgeError("cli-unusable", "it did not start our MCP server, so the model had no tools"));
    }
    this.#folder.noteRuleAsKept();
    this.#end({ type: "finished", untakenSteers: this.#reminders });
  }

  /** The model must never hear that a call failed while the host is running it. The core catches up when the result comes. */
  #giveUp(): void {
    this.fail(new BridgeError("cli-stopped", "it cannot wait any longer for a tool's result"));
  }

  /** Only while no call is open does anyone wait for the CLI, and does it keep the host's process alive. */
  #watch(limitMs: number): void {
    const isAwaited = this.#calls.size === 0;
    this.#process?.keepHostAlive(isAwaited);
    clearTimeout(this.#silence);
    this.#silence = isAwaited ? setTimeout(() => this.fail(new BridgeError("stalled")), limitMs).unref() : undefined;
  }

  #warn(text: string): void {
    if (!this.#warned.has(text)) this.#listener({ type: "warning", text });
    this.#warned.add(text);
  }

  #end(ending?: RunEvent): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#ending = ending;
    clearTimeout(this.#silence);
    for (const { timer } of this.#calls.values()) clearTimeout(timer);
    this.#calls.clear();
    void this.#process?.stop({ gently: ending?.type === "finished" });
  }
}
