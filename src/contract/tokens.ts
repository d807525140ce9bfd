// Estimates of what fits a model's context window. Cursor exposes no tokenizer.
import type { StepRequest } from "./step.ts";
import type { ResolvedRequest } from "./ports.ts";

export const BYTES_PER_TOKEN = 4;
/** The rest is left for Cursor's own prompt, the reply and the estimate's error. */
const USABLE_SHARE = 0.8;

/**
 * Cursor keeps the latest message whole when it compacts, so a transcript must leave room for the work that follows.
 * This is half of the window for text as dense as code.
 */
const TRANSCRIPT_SHARE = 0.44;

export const TOKENS_PER_IMAGE = 1500;

export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

/** Fewer tokens than any tokenizer needs: half of the estimate, without the runs of one character that cost almost none. */
export function leastTokensOf(text: string): number {
  return Math.floor(estimateTokens(text.replace(/(.)\1{2,999}/gs, "$1$1")) / 2);
}

/** How many tokens of history a request's model can take beside its instructions and tools. */
export function roomForHistory({ model, instructions = "", tools = [] }: ResolvedRequest): number {
  return Math.floor(model.window * USABLE_SHARE) - estimateTokens(instructions + JSON.stringify(tools));
}

/** How many tokens of history an agent may be sent in one message. */
export function roomForTranscript(request: ResolvedRequest): number {
  return Math.min(Math.floor(request.model.window * TRANSCRIPT_SHARE), roomForHistory(request));
}

export function estimateRequest({
  messages,
  instructions = "",
  tools = [],
}: Pick<StepRequest, "messages" | "instructions" | "tools">): number {
  const sizes = messages.flatMap(({ content }) =>
    content.map((part) => {
      if (part.type === "image") return TOKENS_PER_IMAGE;
      return estimateTokens(part.type === "text" ? part.text : JSON.stringify([part.name, part.input]));
    }),
  );
  return sizes.reduce(
    (sum, size) => sum + size,
    estimateTokens(instructions + (tools.length > 0 ? JSON.stringify(tools) : "")),
  );
}
