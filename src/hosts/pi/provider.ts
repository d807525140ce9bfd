// The provider that pi registers. pi's start waits for this file, so the code that answers a call is loaded on first use.
import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type Model,
  type Provider,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { toBridgeError } from "../../contract/errors.ts";
import { isStale } from "../../models/catalog-cache.ts";
import { PROVIDER_ID } from "../provider.ts";
import { authMethods, keyOf } from "./auth.ts";
import { toModel } from "./models.ts";
import { mainSessionOf, sessionOfRequest } from "./open-sessions.ts";
import type { PiStepContext } from "./step.ts";
import { emptyMessage } from "./to-usage.ts";

export function createProvider(own: PiStepContext): Provider {
  // A subagent's provider stays registered after the subagent has ended, and then serves the user's own session.
  const main = (): PiStepContext => mainSessionOf({ stream }) ?? own;
  // pi's loader has no cache, and would evaluate the module again for every call.
  let loading: Promise<typeof import("./step.ts")> | undefined;

  function stream(model: Model<Api>, context: TranscriptContext, options = {}): AssistantMessageEventStream {
    const events = createAssistantMessageEventStream();
    const stepContext = sessionOfRequest(options) ?? main();
    loading ??= import("./step.ts");
    void loading.then(
      ({ answerCall }) => answerCall({ model, context, options }, events, stepContext),
      (thrown: unknown) => {
        loading = undefined;
        const errorMessage = toBridgeError(thrown).message;
        const error: AssistantMessage = { ...emptyMessage(model), stopReason: "error", errorMessage };
        events.push({ type: "error", reason: "error", error });
      },
    );
    return events;
  }

  return {
    id: PROVIDER_ID,
    name: "Cursor",
    auth: authMethods(() => main().session),
    getModels: () => main().session.models().map(toModel),
    async refreshModels(context) {
      const { credential, allowNetwork, force, signal } = context;
      const { session } = main();
      await context.publish({ update: () => (session.storedKey = keyOf(credential)) });
      if (!allowNetwork || !(force || isStale(session.catalog()))) return;
      // The list is kept in our own cache, which every host shares and `getModels` reads.
      await session.refreshModels(signal);
    },
    stream,
    streamSimple: stream,
  };
}
