import type { Api, AssistantMessage, Model, Usage as PiUsage } from "@earendil-works/pi-ai";
import type { Usage } from "../../contract/step.ts";
import { NO_USAGE, uncachedInput, usageOf } from "../../contract/usage.ts";

/** A reply that has no content and has used no tokens yet. */
export function emptyMessage(model: Model<Api>): AssistantMessage {
  const { api, provider, id } = model;
  const usage = toUsage(model, NO_USAGE);
  return {
    role: "assistant",
    content: [],
    api,
    provider,
    model: id,
    usage,
    stopReason: "pending",
    timestamp: Date.now(),
  };
}

/** pi's `input` leaves out the cached tokens. */
export function toUsage({ cost: price }: Model<Api>, usage: Usage): PiUsage {
  const { output, cacheRead, cacheWrite, reasoning, cost: total = 0 } = usage;
  const tokens = { input: uncachedInput(usage), output, cacheRead, cacheWrite };
  // Our total is exact, also for the fast tier and for long prompts. The model's listed prices only divide it by kind.
  const listed = (kind: keyof typeof tokens): number => tokens[kind] * price[kind];
  const sum = listed("input") + listed("output") + listed("cacheRead") + listed("cacheWrite");
  const share = (kind: keyof typeof tokens): number => (sum > 0 ? (total * listed(kind)) / sum : 0);
  return {
    ...tokens,
    reasoning,
    totalTokens: tokens.input + output + cacheRead + cacheWrite,
    cost: {
      input: share("input"),
      output: share("output"),
      cacheRead: share("cacheRead"),
      cacheWrite: share("cacheWrite"),
      total,
    },
  };
}

/** What a step spent beyond its latest call, if anything. */
export function earlierCalls(spend: Usage, latest: Usage): Usage | undefined {
  const rest = (kind: keyof Usage): number => Math.max(0, (spend[kind] ?? 0) - (latest[kind] ?? 0));
  return rest("input") + rest("output") > 0 ? usageOf(rest, rest("cost")) : undefined;
}
