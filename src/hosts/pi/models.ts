import type { Model } from "@earendil-works/pi-ai";
import { THINKING_LEVELS } from "../../contract/step.ts";
import type { ModelInfo } from "../../models/select.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../provider.ts";

export const API = "anycursor";

/** pi needs a price, and shows none for this one. */
const UNKNOWN_PRICE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export function toModel({ id, name, window, levels, price }: ModelInfo): Model<typeof API> {
  return {
    id,
    name: withoutControlCodes(name),
    api: API,
    provider: PROVIDER_ID,
    // The SDK knows where Cursor is.
    baseUrl: "",
    reasoning: levels.some((level) => level !== "off"),
    thinkingLevelMap: Object.fromEntries(
      THINKING_LEVELS.map((level) => [level, levels.includes(level) ? level : null]),
    ),
    input: ["text", "image"],
    cost: price ?? UNKNOWN_PRICE,
    contextWindow: window,
    maxTokens: OUTPUT_LIMIT,
    // A loose `--model` pattern takes the lowest rank, and must not land on a dearer form.
    rank: /[@:]/.test(id) ? 1 : 0,
  };
}
