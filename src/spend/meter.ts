import type { Backend, Log, RunEvent } from "../contract/ports.ts";
import { billedAs, costOf, costOfTotal } from "../models/facts.ts";
import { recordCall } from "../state/ledger.ts";

/** Prices and records each model call as the backend reports it, whether or not a host ever reads that step. */
export function metered(backend: Backend, ledger: string, log: Log, observe?: (event: RunEvent) => void): Backend {
  return {
    constraintsOn: (request) => backend.constraintsOn?.(request) ?? {},
    close: () => backend.close(),
    start: (request, listener) =>
      backend.start(request, (event) => {
        observe?.(event);
        if (event.type === "warning") log("warn", event.text);
        if (event.type !== "model-call-ended" && event.type !== "run-totalled") return listener(event);
        const model = billedAs(request.model);
        const cost = (event.type === "run-totalled" ? costOfTotal : costOf)(model, event.usage);
        const usage = cost === undefined ? event.usage : { ...event.usage, cost };
        if (!recordCall(ledger, model, usage)) log("warn", "could not record a model call", { model, usage });
        listener({ ...event, usage });
      }),
  };
}
