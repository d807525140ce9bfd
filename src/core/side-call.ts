import type { EndEvent, OutputEvent } from "../contract/step.ts";
import { LiveRun, type RunContext } from "./live-run.ts";
import type { Prompt, ResolvedRequest } from "../contract/ports.ts";
import type { Reply } from "./reply.ts";
import { Retries } from "./retries.ts";

export interface SideCall {
  context: RunContext;
  request: ResolvedRequest;
  signal: AbortSignal;
}

/** Puts one prompt to a throw-away agent that has no tools. It yields only text and thinking. */
export async function* askAside(
  { context, request, signal }: SideCall,
  prompt: Prompt,
  reply: Reply,
): AsyncGenerator<OutputEvent, EndEvent> {
  const retries = new Retries();
  while (!signal.aborted) {
    const run = new LiveRun(context, { ...request, tools: [] }, prompt);
    const cancel = (): void => void run.cancel();
    signal.addEventListener("abort", cancel);
    try {
      const outcome = yield* run.read(reply, signal);
      if (outcome.type === "finished") return reply.end("stop");
      if (outcome.type !== "failed") break;
      if (reply.hasOutput || !(await retries.allow(outcome.error.code, signal))) throw outcome.error;
    } finally {
      signal.removeEventListener("abort", cancel);
      cancel();
    }
  }
  return reply.end("aborted");
}
