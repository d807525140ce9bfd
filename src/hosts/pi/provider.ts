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
import type { EndEvent, StepRequest } from "../../contract/step.ts";
import { toBridgeError } from "../../contract/errors.ts";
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

type AppendUsage = ExtensionAPI["appendUsage"];

interface Surroundings {
  session: Session;
  cards: Cards;
  appendUsage: AppendUsage;
}

interface Call {
  model: Model<Api>;
  context: TranscriptContext;
  options: SimpleStreamOptions;
}

export function createProvider(session: Session, cards: Cards, appendUsage: AppendUsage): Provider {
  function stream(model: Model<Api>, context: TranscriptContext, options = {}): AssistantMessageEventStream {
    const call: Call = { model, context, options };
    const { signal } = call.options;
    const events = createAssistantMessageEventStream();
    const writer = new MessageWriter(model, (event) => events.push(event));
    // pi's abort waits for the stream. A step under way ends first, with its usage; one that is still starting may not.
    const abortSoon = (): void => void setImmediate(() => writer.end("aborted"));
    signal?.addEventListener("abort", abortSoon);
    void play(call, writer, { session, cards, appendUsage })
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
      await session.withAccount(session.apiKey, ({ catalog }) => catalog.refresh(), signal);
    },
    stream,
    streamSimple: stream,
  };
}

async function play(call: Call, writer: MessageWriter, { session, cards, appendUsage }: Surroundings): Promise<void> {
  const { model, context, options } = call;
  const id = session.idToSend(model.id);
  if (id !== model.id) writer.message.responseModel = id;
  const ours = { ...toRequest(model, context, options), model: id };
  // Other extensions may read and replace the request, so it gets the key afterwards. The bridge checks the result.
  const request = ((await options.onPayload?.(ours, model)) ?? ours) as StepRequest;

  /** pi reads a message's usage both as the context's size and as spend, so further calls are recorded apart. */
  function account({ usage, spend }: Pick<EndEvent, "usage" | "spend">): void {
    if (!spend) return;
    const own = (request.purpose === "chat" ? usage : spend) ?? NO_USAGE;
    writer.message.usage = toUsage(model, own);
    const rest = earlierCalls(spend, own);
    if (rest) appendUsage({ kind: "cursor", provider: model.provider, model: id, usage: toUsage(model, rest) });
  }

  for await (const event of session.answer({ ...request, apiKey: options.apiKey }, options.signal)) {
    await options.onProviderStreamEvent?.(event, model);
    if (event.type === "end" || event.type === "failed") account(event);
    if (event.type === "activity") {
      if (event.kind !== "card") session.notify(event.text);
      else if (!writer.isOver) cards.add(event);
    } else if (event.type === "end" && event.reason === "tool-calls" && !writer.hasCalls) {
      cards.pause();
      writer.end("stop");
    } else writer.write(event);
  }
}
