import { randomUUID } from "node:crypto";
import type { InteractionUpdate, Run, SDKAgent, SDKCustomTool, SDKCustomToolResult } from "@cursor/sdk";
import type { Card } from "../../../contract/step.ts";
import type { ErrorCode } from "../../../contract/errors.ts";
import type { RunRequest, ToolResult } from "../../../contract/ports.ts";
import { Redactor } from "../../../system/redact.ts";
import { toCard, toCardEvents } from "../../shared/to-card.ts";
import type { EngineEvent } from "../protocol.ts";
import type { AgentLease, Agents } from "./agents.ts";
import { toFailure } from "./failure.ts";
import { nativeCallIn, nativeToolIn, readUpdate } from "./read-update.ts";
import { unreportedCalls } from "./stored-calls.ts";

/** The SDK watches a run's stream for stalls, but not the requests that come before it. */
const OPENING_LIMIT_MS = 30_000;

/** One SDK run, from opening its agent to freeing it. Its last event is sent only once the agent is free. */
export class EngineRun {
  readonly done: Promise<void>;
  readonly #request: RunRequest;
  readonly #emit: (event: EngineEvent) => void;
  readonly #hostTools: Set<string>;
  readonly #pending = new Map<string, (result: SDKCustomToolResult) => void>();
  /** Each gives the steer's text if the run did not take it. */
  readonly #steers: Promise<string[]>[] = [];
  readonly #ending = Promise.withResolvers<EngineEvent>();
  readonly #redactor = new Redactor();
  /** The kinds of tool that the SDK has reported in this run. */
  readonly #reported = new Set<string>();
  #run?: Run;
  #isOver = false;

  constructor(agents: Agents, request: RunRequest, emit: (event: EngineEvent) => void) {
    this.#request = request;
    this.#emit = emit;
    this.#hostTools = new Set(request.tools.map((tool) => tool.name));
    this.#redactor.add(request.apiKey);
    this.done = this.#play(agents);
  }

  answer(callId: string, { content, isError }: ToolResult): void {
    const parts = content.map((part) =>
      part.type === "text"
        ? { type: part.type, text: part.text }
        : { type: part.type, data: part.data, mimeType: part.mediaType },
    );
    this.#pending.get(callId)?.({ content: parts, isError });
    this.#pending.delete(callId);
  }

  steer(text: string): void {
    if (this.#isOver) return;
    this.#emit({ type: "steer-heard" });
    const outcome = this.#run?.steer?.(text) ?? Promise.resolve("revert_to_followup");
    this.#steers.push(outcome.then((ack) => (ack === "complete_delivered" ? [] : [text])).catch(() => [text]));
  }

  cancel(): void {
    this.#end({ type: "cancelled" });
  }

  #end(event: EngineEvent): void {
    this.#isOver = true;
    this.#ending.resolve(event);
  }

  #fail(verdict: ErrorCode, message: string): void {
    this.#end({ type: "failed", failure: { verdict, message } });
  }

  async #play(agents: Agents): Promise<void> {
    const lease = agents.lease(this.#request, () => this.#fail("agent-lost", "a part of it is damaged"));
    const timer = setTimeout(() => this.#run ?? this.#fail("stalled", "it did not open the run"), OPENING_LIMIT_MS);
    lease.handle
      .then((agent) => this.#send(agent, lease))
      .catch((error: unknown) => this.#end({ type: "failed", failure: toFailure(error) }));
    const last = await this.#ending.promise;
    clearTimeout(timer);
    // Closing an agent leaves its run going.
    if (this.#run?.status === "running") await this.#run.cancel();
    // The stream is closed, so Cursor never sees these. Left pending, each would keep a timer of the SDK alive.
    for (const settle of this.#pending.values()) settle({ content: [], isError: true });
    lease.close(last.type === "finished");
    this.#emit(last);
  }

  async #send(agent: SDKAgent, lease: AgentLease): Promise<void> {
    if (this.#isOver) return;
    const { text, images } = this.#request.prompt;
    const run = await agent.send(
      { text, images: images.map(({ data, mediaType }) => ({ data, mimeType: mediaType })) },
      // Were onDelta asynchronous, a tool's callback would overtake the text before it.
      {
        onDelta: ({ update }) => this.#onUpdate(update),
        mode: this.#request.native?.mode,
        local: { customTools: this.#customTools() },
      },
    );
    if (this.#isOver) return run.cancel();
    this.#run = run;
    // Cursor's own compaction shows only here.
    for await (const message of run.stream()) {
      if (message.type === "summary" && message.status === "completed" && !this.#isOver)
        this.#emit({ type: "compacted" });
    }
    const { status, error } = await run.wait();
    if (status === "error")
      this.#end({ type: "failed", failure: error ?? { message: "[unknown] no cause was given" } });
    else if (status === "cancelled") this.#fail("connection-lost", "Cursor cancelled the run");
    else if (this.#pending.size > 0) this.#fail("service-failed", "it ended the run before a tool had finished");
    else {
      // From here on a steer goes unheard, and the host's side takes it back.
      this.#isOver = true;
      const untakenSteers = (await Promise.all(this.#steers)).flat();
      this.#end({ type: "finished", untakenSteers, lateCards: await this.#lateCards(lease) });
    }
  }

  async #lateCards(lease: AgentLease): Promise<Card[] | undefined> {
    if (!this.#request.native) return undefined;
    // The answer is whole, and must not fail for the sake of a card.
    const history = await lease.readHistory().catch(() => []);
    return unreportedCalls(history, this.#request.prompt.text, this.#reported).map((call) =>
      toCard(call, this.#redactor),
    );
  }

  #customTools(): Record<string, SDKCustomTool> {
    const entries = this.#request.tools.map(({ name, description, inputSchema }): [string, SDKCustomTool] => [
      name,
      {
        description,
        inputSchema: inputSchema as SDKCustomTool["inputSchema"],
        execute: (input, { toolCallId: id = randomUUID() }) =>
          new Promise((resolve) => {
            this.#pending.set(id, resolve);
            if (!this.#isOver) this.#emit({ type: "call", id, name, input });
          }),
      },
    ]);
    return Object.fromEntries(entries);
  }

  #onUpdate(update: InteractionUpdate): void {
    if (this.#isOver) return;
    // A throw-away agent goes on: the tool cannot reach anything, and a summary must not fail over it.
    const nativeTool = this.#request.agent && !this.#request.native && nativeToolIn(update);
    if (nativeTool) return this.#fail("native-tool", nativeTool);
    if (update.type === "tool-call-completed" && this.#pending.has(update.callId)) {
      // The model would go on without the result, while the host believes that it was delivered.
      return this.#fail("service-failed", "it stopped waiting for a tool");
    }
    if (update.type === "tool-call-started" || update.type === "tool-call-completed")
      this.#reported.add(update.toolCall.type);
    const call = this.#request.native && nativeCallIn(update, this.#hostTools);
    if (call) toCardEvents(call, this.#redactor).forEach((event) => this.#emit(event));
    const event = readUpdate(update, this.#hostTools);
    if (event) this.#emit(event);
  }
}
