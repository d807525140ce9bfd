// What Cursor's catalog does not say about a model: its prices, whether a plan includes it, and for some its window.
import type { Usage } from "../contract/step.ts";
import type { ModelSelection } from "../contract/ports.ts";
import { uncachedInput } from "../contract/usage.ts";
import { contextsOf, SHIPPED_CATALOG, tokensIn, valueOf } from "./catalog.ts";
import facts from "./facts.json" with { type: "json" };

/** List prices in US dollars per million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

const PRICES = new Map<string, (Pick<Price, "input" | "output"> & Partial<Price> & { above?: number })[]>(
  Object.entries(facts.prices.models),
);
const WINDOWS = new Map(Object.entries(facts.windows.models));
const INCLUDED = new Set(facts.included.models);
const SHIPPED_CONTEXTS = new Map(SHIPPED_CATALOG.map((model) => [model.id, contextsOf(model)[0]]));
/** The smallest window that any of Cursor's models is known to have. */
const SAFE_WINDOW = 200_000;

/** The models whose prices stand in for an unknown one: the dearest standard tier of each kind. */
const DEAREST = { included: "grok-4.7", paid: "claude-fable-5" };
/** The largest known ratio of a fast tier's price to its model's. */
const FAST_SURCHARGE = 6;

export const PRICES_DATE = facts.prices.date;

/** The CLI's list has no `context` label for a model's usual window, so there the SDK's label for it is used. */
export function windowOf(id: string, context?: string): number {
  return tokensIn(context ?? SHIPPED_CONTEXTS.get(id)) ?? WINDOWS.get(id) ?? SAFE_WINDOW;
}

/** The name under which a model is priced: its id, with `:fast` for that tier. */
export function billedAs(model: Pick<ModelSelection, "id" | "params">): string {
  return valueOf(model, "fast") === "true" ? `${model.id}:fast` : model.id;
}

/** Takes Cursor's id for a model, or the name under which it is priced. A model that we do not know counts as paid. */
export function isIncluded(name: string): boolean {
  return INCLUDED.has(name.replace(/:fast$/, ""));
}

/** The price of a call with this much input, if known. With no rate of their own, cached tokens count as input. */
export function priceOf(billedName: string, inputTokens = 0): Price | undefined {
  const row = PRICES.get(billedName)?.findLast(({ above = -1 }) => inputTokens > above);
  if (!row) return undefined;
  const { input, output, cacheRead, cacheWrite } = row;
  return { input, output, cacheRead: cacheRead ?? input, cacheWrite: cacheWrite ?? input };
}

/** One model call's list price in US dollars, if known. */
export function costOf(billedName: string, usage: Usage): number | undefined {
  const { input, output, cacheRead, cacheWrite } = usage;
  const price = priceOf(billedName, input);
  if (!price) return undefined;
  const uncached = uncachedInput(usage);
  return (
    (uncached * price.input + cacheRead * price.cacheRead + cacheWrite * price.cacheWrite + output * price.output) / 1e6
  );
}

/** What a budget counts for calls that have no list price. It errs high, so that no model slips past a budget. */
export function assumedCostOf(billedName: string, usage: Usage): number {
  const standardTier = costOf(billedName.replace(/:fast$/, ""), usage);
  const dearest = costOf(DEAREST[isIncluded(billedName) ? "included" : "paid"], usage) ?? 0;
  return costOf(billedName, usage) ?? (standardTier === undefined ? dearest : standardTier * FAST_SURCHARGE);
}

/** The list price of several calls. Unknown if they add up to a more expensive tier, since any one of them may have reached it. */
export function costOfTotal(billedName: string, total: Usage): number | undefined {
  const hasOneRate = priceOf(billedName, total.input)?.input === priceOf(billedName)?.input;
  return hasOneRate ? costOf(billedName, total) : undefined;
}
