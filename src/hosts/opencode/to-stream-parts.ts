import type { LanguageModelV3StreamPart, LanguageModelV3ToolCall } from "@ai-sdk/provider";
import { noticeCard } from "../../contract/cards.ts";
import type { BridgeError } from "../../contract/errors.ts";
import type { EndEvent, StepEvent, ToolCall } from "../../contract/step.ts";
import { uncachedInput } from "../../contract/usage.ts";
import { type CardStyle, CardWriter } from "./cards.ts";

/** Where the two OpenCodes read the same stream differently. */
export interface Dialect extends CardStyle {
  /** The part that shows a call whose input is still on its way. */
  announceCall(id: string, toolName: string): LanguageModelV3StreamPart;
  toError(error: BridgeError, showedText: boolean): Error;
  /** Where this is absent, a notice goes into the reply as a card. */
  notify?: (message: string) => void;
}

type Finish = Pick<
  Extract<LanguageModelV3StreamPart, { type: "finish" }>,
  "finishReason" | "usage" | "providerMetadata"
>;

const NANO_AIU_PER_DOLLAR = 1e11;
const BLOCKS = { text: "text", thinking: "reasoning" } as const;

/** Keeps one block open at a time: OpenCode loses text when they overlap. */
export async function* toStreamParts(
  events: AsyncIterable<StepEvent>,
  dialect: Dialect,
): AsyncGenerator<LanguageModelV3StreamPart> {
  let open: { kind: "text" | "reasoning"; id: string } | undefined;
  const cards = new CardWriter(dialect);
  let blocks = 0;
  let showedText = false;
  yield { type: "stream-start", warnings: [] };
  for await (const event of events) {
    const kind = event.type === "text" || event.type === "thinking" ? BLOCKS[event.type] : undefined;
    if (open && open.kind !== kind) {
      yield { type: `${open.kind}-end`, id: open.id };
      open = undefined;
    }
    switch (event.type) {
      case "text":
      case "thinking":
        if (!open) {
          open = { kind: BLOCKS[event.type], id: `block-${blocks++}` };
          yield { type: `${open.kind}-start`, id: open.id };
        }
        showedText ||= event.type === "text";
        yield { type: `${open.kind}-delta`, id: open.id, delta: event.delta };
        break;
      case "tool-start":
        yield dialect.announceCall(event.id, event.name);
        break;
      case "tool-call":
        yield toToolCall(event);
        break;
      case "activity":
        if (event.kind === "card") yield* cards.write(event.card);
        else if (dialect.notify) dialect.notify(event.text);
        else yield* cards.write(noticeCard(event.text).card);
        break;
      case "end":
        yield* cards.endStep();
        yield { type: "finish", ...toFinish(event) };
        break;
      case "failed":
        yield { type: "error", error: dialect.toError(event.error, showedText) };
        break;
    }
  }
}

export function toToolCall({ id, name, input }: ToolCall): LanguageModelV3ToolCall {
  return { type: "tool-call", toolCallId: id, toolName: name, input: JSON.stringify(input) };
}

/** On any finish reason but these two and `length`, OpenCode calls again without end. */
export function toFinish({ reason, usage, spend }: Omit<EndEvent, "type">): Finish {
  return {
    finishReason: { unified: reason === "tool-calls" ? reason : "stop", raw: reason },
    // OpenCode would price `usage`, which is one model call of perhaps several. This field, meant for Copilot, is the
    // only way to give OpenCode 1 an exact cost. OpenCode 2 has none.
    providerMetadata:
      spend?.cost === undefined ? undefined : { copilot: { totalNanoAiu: spend.cost * NANO_AIU_PER_DOLLAR } },
    usage: {
      inputTokens: {
        total: usage?.input,
        noCache: usage && uncachedInput(usage),
        cacheRead: usage?.cacheRead,
        cacheWrite: usage?.cacheWrite,
      },
      outputTokens: {
        total: usage?.output,
        text: usage && Math.max(0, usage.output - usage.reasoning),
        reasoning: usage?.reasoning,
      },
    },
  };
}
