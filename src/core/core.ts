import { randomBytes } from "node:crypto";
import { toBridgeError } from "../contract/errors.ts";
import type { Backend, Log, ResolvedRequest } from "../contract/ports.ts";
import { isSideCall } from "../contract/purpose.ts";
import type { RecordStore } from "../contract/records.ts";
import type { EndEvent, OutputEvent, StepEvent } from "../contract/step.ts";
import { roomForHistory } from "../contract/tokens.ts";
import { ChatStep, type StepContext } from "./chat-step.ts";
import { Conversations } from "./conversations.ts";
import { sessionKey } from "./history.ts";
import { composePrompt } from "./prompt.ts";
import { Reply } from "./reply.ts";
import { ResendWatch } from "./resend-watch.ts";
import { RecentFailures, type Retries } from "./retries.ts";
import { originOf } from "./run-context.ts";
import { askAside } from "./side-call.ts";
import { summarise } from "./summary.ts";

/** Turns a backend that runs agents into a model that answers steps. */
export class Core {
  readonly #context: StepContext;
  readonly #failures = new RecentFailures();
  #isClosed = false;

  constructor(backend: Backend, store: RecordStore, log: Log) {
    this.#context = {
      backend,
      log,
      conversations: new Conversations(store, log),
      resends: new ResendWatch(),
      countingModels: new Set(),
      interrupts: new Set(),
      refusesCheckpoints: false,
    };
  }

  async *step(request: ResolvedRequest, signal: AbortSignal): AsyncGenerator<StepEvent, void> {
    const { log } = this.#context;
    const session = request.sessionId ?? request.sessionLabel;
    if (signal.aborted) return yield { type: "end", reason: "aborted" };
    const { retries, error: remembered } = this.#failures.recall(request);
    if (remembered) {
      log("info", "answered a request that has just failed from memory", { session, code: remembered.code });
      return yield { type: "failed", error: remembered };
    }
    const reply = new Reply();
    let last: StepEvent;
    try {
      last = yield* this.#play(request, signal, reply, retries);
      if (last.reason !== "aborted") this.#failures.forget(request);
    } catch (thrown) {
      const error = toBridgeError(thrown);
      if (!this.#isClosed) this.#failures.remember(request, retries, error);
      log("warn", "step failed", { session, code: error.code });
      // Cursor's words may quote the prompt, so they are logged only at the debug level.
      log(error.code === "bug" ? "error" : "debug", error.message, { cause: error.cause });
      const { spend } = reply.end("aborted");
      last = { type: "failed", error, ...(spend && { spend }) };
    }
    yield last;
  }

  release(sessionId: string): Promise<void> {
    return this.#context.conversations.release(sessionKey(sessionId));
  }

  forget(sessionId: string): Promise<void> {
    return this.#context.conversations.forget(sessionKey(sessionId));
  }

  forgetAgents(homes: string[]): Promise<void> {
    return this.#context.conversations.forgetAgents(homes);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#failures.clear();
    // Each step records what it has handed out while it still holds its claim, and hands out no more.
    for (const interrupt of this.#context.interrupts) interrupt();
    await this.#context.backend.close();
    await this.#context.conversations.closeAll();
  }

  #play(
    request: ResolvedRequest,
    signal: AbortSignal,
    reply: Reply,
    retries: Retries,
  ): AsyncGenerator<OutputEvent, EndEvent> {
    const context = this.#context;
    const { purpose, model } = request;
    if (!isSideCall(purpose)) return new ChatStep(context, request, signal, reply, retries).play();

    const room = purpose === "summary" ? Infinity : roomForHistory(request);
    const prompt = composePrompt(request.messages, { kind: "rebuild", firstUnsent: 0, room });
    const why = { action: "side-call", reason: `the host asked for: ${purpose}` };
    context.log("info", "step", { ...why, session: request.sessionId ?? request.sessionLabel, model: model.id });
    context.log("debug", "prompt", { text: prompt.text, images: prompt.images.length });
    const origin = originOf(request, { ...why, turn: randomBytes(8).toString("hex") });
    const call = { context, request, signal, retries, origin };
    return purpose === "summary" ? summarise(call, prompt, reply) : askAside(call, prompt, reply);
  }
}
