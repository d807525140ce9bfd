import { BridgeError, toBridgeError } from "../../contract/errors.ts";
import type { Run, RunEvent, RunRequest, ToolResult } from "../../contract/ports.ts";
import { tokensIn } from "../../models/catalog.ts";
import type { Child, Exit } from "../../system/child.ts";
import { toDetail } from "../shared/classify.ts";
import type { CursorToolCall } from "../shared/cursor-tool-call.ts";
import { planViolation } from "../shared/plan-mode.ts";
import { toCardEvents } from "../shared/to-card.ts";
import { CliFolder } from "./cli-folder.ts";
import { type CliOptions, START_LIMIT_MS, StderrBuffer, startCli } from "./cli-process.ts";
import { noteApprovalRefused, cliAcceptsApproval } from "./mcp-approval.ts";
import { RelayListener } from "./relay/listener.ts";
import type { FromRelay } from "./relay/protocol.ts";
import { type CliEvent, StreamReader } from "./stream-reader.ts";

/** The CLI gives up on a call after about 60 s, and tells the model that it failed. */
const CALL_LIMIT_MS = 50_000;
/** The CLI prints no heartbeat, and some models think for minutes without a word. */
const SILENCE_LIMIT_MS = 10 * 60_000;
const CURSOR_TOOL_LIMIT_MS = 60 * 60_000;
/** After its answer the CLI gets this long to save its chat. It does not always exit by itself. */
const EXIT_GRACE_MS = 1000;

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
  readonly #stderr: StderrBuffer;
  readonly #reader: StreamReader;
  readonly #calls = new Map<string, OpenCall>();
  readonly #warned = new Set<string>();
  #reminders: string[] = [];
  #process?: Child;
  #silence?: NodeJS.Timeout;
  #hasStarted = false;
  #hasOutput = false;
  #hasEnded = false;
  #isCancelled = false;
  /** The closing event. It is sent only once the process is gone, since the agent must be free by then. */
  #ending?: RunEvent;

  constructor(options: CliOptions, request: RunRequest, listener: (event: RunEvent) => void) {
    this.#options = options;
    this.#request = request;
    this.#listener = listener;
    const withHostTools = request.webSearch ? "web-search" : "none";
    this.#reader = new StreamReader(request.cursorTools ? "all" : withHostTools);
    this.#folder = new CliFolder(options, request.agent?.home);
    this.#stderr = new StderrBuffer(options, request.apiKey);
    this.#relay = new RelayListener(request.tools, (message) => this.#onRelay(message));
    this.over = this.#runToExit()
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
    // If the host's event loop was blocked, the result arrives before the overdue timer fires.
    if (Date.now() - call.since >= CALL_LIMIT_MS) return this.#giveUp();
    clearTimeout(call.timer);
    this.#calls.delete(callId);
    const reminders = this.#reminders.map((text) => ({ type: "text", text }) as const);
    this.#reminders = [];
    this.#relay.answer(callId, { content: [...content, ...reminders], isError });
    this.#watch();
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

  async #runToExit(): Promise<void> {
    const ticket = await this.#relay.open();
    if (this.#hasEnded) return;
    const invocation = this.#folder.prepareRun(this.#request, ticket);
    this.#process = startCli(this.#options, invocation, (line, stream) => this.#onLine(line, stream));
    this.#watch();
    this.#onExit(await this.#process.exited);
  }

  #onLine(text: string, stream: "stdout" | "stderr"): void {
    if (this.#hasEnded) return;
    if (stream === "stderr") return this.#apply({ type: "plain", text });
    for (const event of this.#reader.read(text)) this.#apply(event);
    this.#watch();
  }

  #apply(event: CliEvent): void {
    if (this.#hasEnded) return;
    const { log, redactor } = this.#options;
    if ("requestId" in event && event.requestId) log("info", "cli run ended", { requestId: event.requestId });
    switch (event.type) {
      case "text":
      case "thinking":
        this.#hasOutput = true;
        return this.#listener(event);
      case "chat":
        return this.#onChat(event.id, event.model);
      case "done":
        if (event.usage) this.#listener({ type: "run-totalled", usage: event.usage });
        return this.#finish();
      case "plain":
      case "error":
        log("debug", event.text, { from: "cli" });
        this.#stderr.add(event.text);
        if (event.type === "error" || this.#stderr.isWaitingForInput) this.fail(this.#stderr.toError());
        return;
      case "retry":
        return this.#onRetry(event.isResume);
      case "reworded":
        // A failure lets the host ask again. But Cursor's own tools may have done work that is worth more than tidy text.
        if (this.#request.cursorTools)
          return this.#warn("Cursor's CLI lost its connection, and the model began its text again.");
        return this.fail(new BridgeError("connection-lost", "the CLI began its reply again"));
      case "cursor-tool":
        return this.#onCursorTool(event.call);
      case "forbidden-tool":
        return this.fail(new BridgeError("native-tool", toDetail(event.tool, redactor)));
      case "forbidden-read":
        return this.#warn(`Cursor's CLI ran its own ${event.tool} tool, outside your tool's permissions.`);
      case "search-refused":
        if (this.#request.webSearch)
          this.#warn("Cursor's CLI refused to search the web. Your team may have turned that off.");
        return;
      case "result-hidden":
        return this.#warn("Cursor's CLI found a tool's result too large, and did not show it to the model.");
      case "call-refused": {
        const remedy =
          "Ask your team's admin to allow MCP tools, or use the SDK: run `anycursor login` with `backend` set to `auto`.";
        return this.fail(
          new BridgeError("cli-unusable", "its permissions, or your team's, refuse MCP tools", { remedy }),
        );
      }
      case "call-failed":
        return this.#onCallFailed(event.name);
    }
  }

  #onChat(id: string, modelLabel: string): void {
    const { agent, model } = this.#request;
    if (agent?.hasHistory && id !== this.#folder.chatId) {
      return this.fail(new BridgeError("agent-lost", "the CLI opened another chat"));
    }
    this.#hasStarted = true;
    this.#folder.noteChatOpened(id);
    const granted = /\b\d+[KM]\b/.exec(modelLabel)?.[0];
    if (model.maxMode && (tokensIn(granted) ?? Infinity) < model.window) {
      this.#warn(`Cursor's CLI gave this model a window of only ${granted}, although it was asked for Max Mode.`);
    }
  }

  /** Either kind of retry would have the model make its open calls again, and the host run them twice. */
  #onRetry(isResume: boolean): void {
    if (this.#calls.size > 0) this.#giveUp();
    else if (!isResume && this.#hasOutput)
      this.fail(new BridgeError("connection-lost", "the CLI began its reply again"));
  }

  #onCursorTool(call: CursorToolCall): void {
    const { redactor } = this.#options;
    this.#hasOutput = true;
    for (const event of toCardEvents(call, redactor)) this.#listener(event);
    const violation = this.#request.cursorTools?.mode === "plan" && planViolation(call, redactor);
    if (violation) this.fail(violation);
  }

  #onCallFailed(name: string | undefined): void {
    const isOpen = [...this.#calls.values()].some((call) => name === undefined || call.name === name);
    if (isOpen) this.#giveUp();
    // It never reached the host, as with a tool that does not exist. The core stops a model that keeps doing that.
    else this.#listener({ type: "call-elsewhere" });
  }

  #onRelay(message: FromRelay): void {
    if (this.#hasEnded) return;
    if (message.type === "given-up") return this.#calls.has(message.id) ? this.#giveUp() : undefined;
    const timer = setTimeout(() => this.#giveUp(), CALL_LIMIT_MS).unref();
    this.#calls.set(message.id, { name: message.name, since: Date.now(), timer });
    this.#hasOutput = true;
    this.#watch();
    this.#listener(message);
  }

  /** The CLI has exited with no `result`. It does so after a whole answer if that answer used up the quota. */
  #onExit(exit: Exit): void {
    for (const event of this.#reader.flush()) this.#apply(event);
    if (this.#hasEnded) return;
    const error = this.#stderr.toError(exit);
    const mayBeCutShort = error.code !== "quota-spent" && error.code !== "cli-stopped";
    if (this.#reader.hasClosedAnswer && !mayBeCutShort) this.#finish();
    else this.fail(error);
  }

  #finish(): void {
    // An answer that did not wait for a result rests on one that the CLI made up.
    if (this.#calls.size > 0) return this.#giveUp();
    if (this.#request.tools.length > 0 && !this.#relay.wasReached) return this.#failWithoutTools();
    this.#folder.noteTurnFinished();
    this.#end({ type: "finished", untakenSteers: this.#reminders });
  }

  #failWithoutTools(): void {
    const { paths } = this.#options;
    const mayBeOurApproval = !this.#request.cursorTools && cliAcceptsApproval(paths);
    if (mayBeOurApproval) noteApprovalRefused(paths);
    const remedy = mayBeOurApproval ? "Send the message again, which approves that server in another way." : undefined;
    this.fail(
      new BridgeError("cli-unusable", "it did not start our MCP server, so the model had no tools", { remedy }),
    );
  }

  /** The model must never hear that a call failed while the host is running it. The core catches up when the result comes. */
  #giveUp(): void {
    this.fail(new BridgeError("cli-stopped", "it cannot wait any longer for a tool's result"));
  }

  /** While a call is open it is the CLI that waits for us, so it is not watched and does not keep the host alive. */
  #watch(): void {
    if (this.#hasEnded) return;
    const runningLimitMs = this.#reader.isToolRunning ? CURSOR_TOOL_LIMIT_MS : SILENCE_LIMIT_MS;
    const limitMs = this.#hasStarted ? runningLimitMs : START_LIMIT_MS;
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
    // Unless it has finished, it must get no chance to take another step.
    void this.#process?.stop(ending?.type === "finished" ? { graceMs: EXIT_GRACE_MS, signal: "SIGTERM" } : {});
  }
}
