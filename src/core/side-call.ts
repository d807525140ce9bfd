// Runs on throw-away agents, which leave nothing behind.
import type { Origin, Prompt, ResolvedRequest } from "../contract/ports.ts";
import type { EndEvent, OutputEvent } from "../contract/step.ts";
import type { History } from "./history.ts";
import { LiveRun } from "./live-run.ts";
import { composePrompt } from "./prompt.ts";
import { Reply } from "./reply.ts";
import type { Retries } from "./retries.ts";
import { admit, originOf, type RunContext } from "./run-context.ts";

export interface SideCall {
  context: RunContext;
  request: ResolvedRequest;
  signal: AbortSignal;
  retries: Retries;
  origin: Origin;
}

/** Puts one prompt to an agent that has none of the host's tools. */
export async function* askAside(call: SideCall, prompt: Prompt, reply: Reply): AsyncGenerator<OutputEvent, EndEvent> {
  const { context, request, signal, retries, origin } = call;
  while (!signal.aborted) {
    yield* admit(context, request);
    if (signal.aborted) break;
    const run = new LiveRun(context, { ...request, tools: [] }, { prompt, origin });
    const cancel = (): void => {
      signal.removeEventListener("abort", cancel);
      void run.cancel();
    };
    signal.addEventListener("abort", cancel);
    try {
      const outcome = yield* run.read(reply, signal, request);
      if (outcome.type === "finished") return reply.end("stop");
      if (outcome.type !== "failed") break;
      retries.failedRuns++;
      if (reply.hasOutput || !(await retries.allow(outcome.error.code, signal))) throw outcome.error;
    } finally {
      cancel();
    }
  }
  return reply.end("aborted");
}

/** Whether Cursor starts to answer the user's last message on a new agent. The run is stopped at its first output. */
export async function probe(
  { context, request, signal, retries }: Omit<SideCall, "origin">,
  history: History,
): Promise<boolean> {
  const message = history.messages.slice(0, history.length).findLast(({ role }) => role === "user");
  if (!message || signal.aborted) return false;
  retries.hasProbed = true;
  const reason = "a failure may have been caused by the conversation's saved state";
  context.log("info", "tried the last message on a throw-away agent", { session: request.sessionId, reason });
  // The host's tools are kept, since Cursor may be refusing one of them. Its own tools must not act twice.
  const harmless = { ...request, cursorTools: undefined, pauseAtCards: false };
  const run = new LiveRun(context, harmless, {
    prompt: composePrompt([message], { kind: "rebuild", firstUnsent: 0, room: 0 }),
    origin: originOf(request, { action: "side-call", reason, turn: history.turnId }),
  });
  const first = await run.read(new Reply(), signal, request).next();
  await run.cancel();
  const works = !first.done || first.value.type === "finished";
  if (!works) retries.failedRuns++;
  return works;
}
