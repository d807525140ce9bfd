import {
  type Api,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type Model,
  type Provider,
  type SimpleStreamOptions,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { EndEvent, StepEvent, StepRequest } from "../../contract/step.ts";
import { ERRORS, toBridgeError } from "../../contract/errors.ts";
import { NO_USAGE } from "../../contract/usage.ts";
import { isStale } from "../../models/catalog-cache.ts";
import { PROVIDER_ID } from "../provider.ts";
import { authMethods, keyOf } from "./auth.ts";
import type { Cards } from "./cards.ts";
import { toModel } from "./models.ts";
import type { Session } from "./session.ts";
import { toRequest } from "./to-request.ts";
import { MessageWriter } from "./to-stream-parts.ts";
import { earlierCalls, toUsage } from "./to-usage.ts";

interface Surroundings {
  session: Session;
  cards: Cards;
  pi: Partial<Pick<ExtensionAPI, "appendUsage">>;
}

interface Call {
  model: Model<Api>;
  context: TranscriptContext;
  options: SimpleStreamOptions;
}

export function createProvider(surroundings: Surroundings): Provider {
  const { session } = surroundings;
  function stream(model: Model<Api>, context: TranscriptContext, options = {}): AssistantMessageEventStream {
    const call: Call = { model, context, options };
    const { signal } = call.options;
    const events = createAssistantMessageEventStream();
    const writer = new MessageWriter(model, (event) => events.push(event));
    // pi's abort waits for this stream to end. A step that is under way ends by itself at once, and reports its usage.
    // One that is still starting may take longer, so the stream is ended for it a moment later.
    const abortSoon = (): void => void setImmediate(() => writer.end("aborted"));
    signal?.addEventListener("abort", abortSoon);
    void runStep(call, writer, surroundings)
      .catch((error: unknown) => writer.fail(toBridgeError(error)))
      .finally(() => signal?.removeEventListener("abort", abortSoon));
    return events;
  }

  return {
    id: PROVIDER_ID,
    name: "Cursor",
    auth: authMethods(session),
    getModels: () => session.models().map(toModel),
    async refreshModels(context) {
      const { credential, allowNetwork, force, signal } = context;
      await context.publish({ update: () => (session.storedKey = keyOf(credential)) });
      if (!allowNetwork || !(force || isStale(session.catalog()))) return;
      // The list is kept in our own cache, which every host shares and `getModels` reads.
      await session.refreshModels(signal);
    },
    stream,
    streamSimple: stream,
  };
}

async function runStep(call: Call, writer: MessageWriter, { session, cards, pi }: Surroundings): Promise<void> {
  const { model, context, options } = call;
  const id = session.idToSend(model.id);
  if (id !== model.id) writer.message.responseModel = id;
  const isSummary = options.signal !== undefined && session.summarySignals.has(options.signal);
  const ours = { ...toRequest(model, context, options, isSummary), model: id };
  // Other extensions may read and replace the request, so it gets the key afterwards. The bridge checks the result.
  const request = ((await options.onPayload?.(ours, model)) ?? ours) as StepRequest;

  /** pi reads a message's usage both as the context's size and as spend, so any earlier calls are reported apart. */
  function reportUsage({ usage, spend }: Pick<EndEvent, "usage" | "spend">): void {
    if (!spend) return;
    const own = (request.purpose === "chat" ? usage : spend) ?? NO_USAGE;
    const rest = earlierCalls(spend, own);
    // Before pi 1.8 there is no place for them. Their cost then goes on the message, and their tokens are left out.
    writer.message.usage = toUsage(model, pi.appendUsage ? own : { ...own, cost: spend.cost });
    if (rest) pi.appendUsage?.({ kind: "cursor", provider: model.provider, model: id, usage: toUsage(model, rest) });
  }

  let hasResponded = false;
  for await (const event of session.answer({ ...request, apiKey: options.apiKey }, options.signal, options.env)) {
    if (!hasResponded && isResponse(event)) {
      hasResponded = true;
      const status = event.type === "failed" ? ERRORS[event.error.code].status : 200;
      await options.onResponse?.({ status, headers: {} }, model);
    }
    await options.onProviderStreamEvent?.(event, model);
    if (event.type === "end" || event.type === "failed") reportUsage(event);
    if (event.type === "activity") {
      if (event.kind === "warning") session.warn(event.text);
      else if (event.kind !== "card") session.notify(event.text);
      else if (!writer.isOver) cards.add(event);
    } else if (event.type === "end" && event.reason === "tool-calls" && !writer.hasCalls) {
      // The step has paused so that a card can be shown.
      cards.pause();
      writer.end("stop");
    } else writer.write(event);
  }
}

/** A step has no HTTP response, so the first event that tells how Cursor has taken the request stands in for one. */
function isResponse(event: StepEvent): boolean {
  if (event.type === "activity") return event.kind !== "warning";
  return event.type !== "end" || event.reason !== "aborted";
}
