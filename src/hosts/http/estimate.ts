// Token counts for where Cursor gives none. It exposes no tokenizer.
import type { StepRequest } from "../../core/contract.ts";
import { estimateTokens, TOKENS_PER_IMAGE } from "../../core/window.ts";

export const BYTES_PER_TOKEN = 4;

export function estimateInput({ messages, instructions = "", tools = [] }: StepRequest): number {
  let tokens = estimateTokens(instructions) + (tools.length > 0 ? estimateTokens(JSON.stringify(tools)) : 0);
  for (const { content } of messages) {
    for (const part of content) {
      if (part.type === "image") tokens += TOKENS_PER_IMAGE;
      else tokens += estimateTokens(part.type === "text" ? part.text : JSON.stringify([part.name, part.input]));
    }
  }
  return tokens;
}
