import type { Model } from "@earendil-works/pi-ai";
import { THINKING_LEVELS } from "../../contract/step.ts";
import type { ModelInfo } from "../../models/select.ts";
import { formatPlan } from "../../spend/format.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../provider.ts";

const API = "anycursor";

/** pi requires a price for every model. When it is all zeros, pi shows no cost. */
const UNKNOWN_PRICE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** pi asks for the whole list many times while it starts. */
const converted = new WeakMap<ModelInfo, Model<typeof API>>();

export function toModel(info: ModelInfo): Model<typeof API> {
  const model = converted.get(info) ?? convert(info);
  converted.set(info, model);
  return { ...model };
}

/** The other forms, with a larger window or the fast tier, cost more. */
export function isPlainForm({ id }: { id: string }): boolean {
  return !/[@:]/.test(id);
}

/** Whether pi was started with a part of a plain model's id, as in `--model composer`. */
export function namesModelInPart(argv: string[], listModels: () => ModelInfo[]): boolean {
  const pattern = argv.find((_, index) => argv[index - 1] === "--model")?.toLowerCase();
  if (!pattern || pattern.includes(":fast")) return false;
  const [name = ""] = pattern.replace(`${PROVIDER_ID}/`, "").split(":");
  const ids = listModels()
    .filter(isPlainForm)
    .map(({ id }) => id);
  return !ids.includes(name) && ids.some((id) => id.includes(name));
}

function convert({ id, name, included, window, levels, price }: ModelInfo): Model<typeof API> {
  return {
    id,
    name: withoutControlCodes(name),
    label: formatPlan({ included }),
    api: API,
    provider: PROVIDER_ID,
    // pi requires the field, but never calls this address: the backend knows Cursor's own.
    baseUrl: "",
    reasoning: levels.some((level) => level !== "off"),
    thinkingLevelMap: Object.fromEntries(
      THINKING_LEVELS.map((level) => [level, levels.includes(level) ? level : null]),
    ),
    input: ["text", "image"],
    cost: price ?? UNKNOWN_PRICE,
    contextWindow: window,
    maxTokens: OUTPUT_LIMIT,
    // A loose `--model` pattern takes the lowest rank, and must not land on a more expensive form.
    rank: isPlainForm({ id }) ? 0 : 1,
  };
}
