// How a model is looked up and described for a client's picker or a status line.
import { BridgeError } from "../contract/errors.ts";
import type { CatalogModel } from "../models/catalog.ts";
import { type ModelInfo, type Preferences, resolveModel } from "../models/select.ts";

export function findModel(catalog: CatalogModel[], id: string, preferences: Preferences): ModelInfo | undefined {
  try {
    return resolveModel(catalog, id, preferences);
  } catch (error) {
    if (error instanceof BridgeError) return undefined;
    throw error;
  }
}

export function formatTokens(count: number): string {
  if (count < 1000) return String(count);
  return count < 999_500 ? `${Math.round(count / 1000)}k` : `${Number((count / 1e6).toFixed(2))}M`;
}

export function describeModel({ window, price }: ModelInfo): string {
  const dollars = (rate: number): string => `$${rate}`.replace(/\.\d$/, "$&0");
  const cost = price ? ` · ${dollars(price.input)} in, ${dollars(price.output)} out per 1M tokens` : "";
  return `${formatTokens(window)} context${cost}`;
}
