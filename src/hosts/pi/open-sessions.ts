// Another extension can run a subagent in pi's own process. pi then runs our entry again, and the provider that it
// registers takes the place of the parent's. So a provider looks here for the session that a call belongs to.
import type { Provider, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { PiStepContext } from "./step.ts";

export interface OpenSession extends PiStepContext {
  /** The provider that pi now calls for this session. Sessions that share their list of models have the same one. */
  registeredProvider?: () => Provider | undefined;
}

/** pi may evaluate our modules anew for each session, so the set cannot be a module's own. */
const KEY = Symbol.for(`${import.meta.url} open sessions`);
const shared = globalThis as { [KEY]?: Set<OpenSession> };

/** A subagent is in here only during its turns, since not every extension says when it is done with one. */
export const openSessions: Set<OpenSession> = (shared[KEY] ??= new Set());

/** The user's own session, among those that pi serves with this provider. */
export function mainSessionOf({ stream }: Pick<Provider, "stream">): OpenSession | undefined {
  return [...openSessions].find((open) => !open.session.parent && open.registeredProvider?.()?.stream === stream);
}

export function sessionOfRequest({ sessionId, signal }: SimpleStreamOptions): OpenSession | undefined {
  return [...openSessions].find(
    ({ session }) => (sessionId && session.id === sessionId) || (signal && session.summarySignals.has(signal)),
  );
}
