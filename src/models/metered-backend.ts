import type { Backend, Log, RunEvent } from "../core/ports.ts";
import { billedAs, costOf } from "./facts.ts";
import { recordCall } from "../system/usage-ledger.ts";

/** Prices and records each model call as the backend reports it, whether or not a host ever reads that step. */
export function metered(backend: Backend, ledger: string, log: Log, observe?: (event: RunEvent) => void): Backend {
  return {
    close: () => backend.close(),
    start: (request, listener) =>
      backend.start(request, (event) => {
        observe?.(event);
        if (event.type !== "model-call-ended") return listener(event);
        const model = billedAs(request.model);
        const cost = costOf(model, event.usage);
        const usage = cost === undefined ? event.usage : { ...event.usage, cost };
        if (!recordCall(ledger, model, usage)) log("warn", "could not record a model call", { model, usage });
        listener({ ...event, usage });
      }),
  };
}
