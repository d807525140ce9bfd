// Answers one model call of pi's with one step.
import type {
  Api,
  AssistantMessageEventStream,
  Model,
  SimpleStreamOptions,
  TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { ERRORS, toBridgeError } from "../../contract/errors.ts";
import type { EndEvent, StepEvent, StepRequest } from "../../contract/step.ts";
import { NO_USAGE } from "../../contract/usage.ts";
import { readPdfs } from "../pdf.ts";
import type { Cards } from "./cards.ts";
import type { Session } from "./session.ts";
import { toRequest } from "./to-request.ts";
import { MessageWriter } from "./to-stream-parts.ts";
import { earlierCalls, toUsage } from "./to-usage.ts";

export interface PiStepContext {
  session: Session;
  cards: Cards;
  pi: Partial<Pick<ExtensionAPI, "appendUsage">>;
}

interface Call {
  model: Model<Api>;
  context: TranscriptContext;
  options: SimpleStreamOptions;
}

/** Always ends `events`, with the answer, a failure or an abort. */
export async function answerCall(
  call: Call,
  events: AssistantMessageEventStream,
  stepContext: PiStepContext,
): Promise<void> {
  const { signal } = call.options;
  const writer = new MessageWriter(call.model, (event) => events.push(event));
  if (signal?.aborted) return writer.end("aborted");
  // pi's abort waits for this stream to end. A step that is under way ends by itself at once, and reports its usage.
  // One that is still starting may take longer, so the stream is ended for it a moment later.
  const abortSoon = (): void => void setImmediate(() => writer.end("aborted"));
  signal?.addEventListener("abort", abortSoon);
  try {
    await runStep(call, writer, stepContext);
  } catch (error) {
    writer.fail(toBridgeError(error));
  } finally {
    signal?.removeEventListener("abort", abortSoon);
  }
}

async function runStep(call: Call, writer: MessageWriter, { session, cards, pi }: PiStepContext): Promise<void> {
  const { model, context, options } = call;
  const id = session.idToSend(model.id);
  if (id !== model.id) writer.message.responseModel = id;
  const isSummary = options.signal !== undefined && session.summarySignals.has(options.signal);
  const ours = { ...toRequest(model, context, options, isSummary), model: id };
  ours.messages = await readPdfs(ours.messages, options.signal);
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
