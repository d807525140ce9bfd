import { ChatStep, type StepContext } from "./chat-step.ts";
import type { EndEvent, OutputEvent, StepEvent } from "../contract/step.ts";
import { Conversations } from "./conversations.ts";
import { toBridgeError } from "../contract/errors.ts";
import { sessionKey } from "./history.ts";
import type { Backend, Log, ResolvedRequest } from "../contract/ports.ts";
import type { RecordStore } from "../contract/records.ts";
import { composePrompt } from "./prompt.ts";
import { Reply } from "./reply.ts";
import { askAside } from "./side-call.ts";
import { summarise } from "./summary.ts";
import { roomForHistory } from "../contract/tokens.ts";

/** Turns a backend that runs agents into a model that answers steps. */
export class Core {
  readonly #context: StepContext;

  constructor(backend: Backend, store: RecordStore, log: Log) {
    const conversations = new Conversations(store, log);
    this.#context = { backend, log, conversations, countingModels: new Set(), interrupts: new Set() };
  }

  async *step(request: ResolvedRequest, signal: AbortSignal): AsyncGenerator<StepEvent, void> {
    const reply = new Reply();
    let last: StepEvent;
    try {
      last = signal.aborted ? { type: "end", reason: "aborted" } : yield* this.#play(request, signal, reply);
    } catch (thrown) {
      const error = toBridgeError(thrown);
      // Cursor's words may quote the prompt, so they wait for the debug level.
      this.#context.log("warn", "step failed", { session: request.sessionId, code: error.code });
      this.#context.log(error.code === "bug" ? "error" : "debug", error.message, { cause: error.cause });
      const { spend } = reply.end("aborted");
      last = { type: "failed", error, ...(spend && { spend }) };
    }
    yield last;
  }

  release(sessionId: string): Promise<void> {
    return this.#context.conversations.release(sessionKey(sessionId), "the host ended the turn");
  }

  forget(sessionId: string): Promise<void> {
    return this.#context.conversations.forget(sessionKey(sessionId));
  }

  async close(): Promise<void> {
    // Each step records what it has handed out while it still holds its claim, and hands out no more.
    for (const interrupt of this.#context.interrupts) interrupt();
    await this.#context.backend.close();
    await this.#context.conversations.close();
  }

  #play(request: ResolvedRequest, signal: AbortSignal, reply: Reply): AsyncGenerator<OutputEvent, EndEvent> {
    const context = this.#context;
    const { purpose = "chat", sessionId: session, model } = request;
    if (purpose === "chat") return new ChatStep(context, request, signal, reply).play();

    const room = purpose === "summary" ? Infinity : roomForHistory(request);
    const prompt = composePrompt(request.messages, { kind: "rebuild", firstUnsent: 0, room });
    context.log("info", "step", {
      action: "side-call",
      reason: `the host asked for: ${purpose}`,
      session,
      model: model.id,
    });
    context.log("debug", "prompt", { text: prompt.text, images: prompt.images.length });
    const call = { context, request, signal };
    return purpose === "summary" ? summarise(call, prompt, reply) : askAside(call, prompt, reply);
  }
}
