// How a model is described in a client's picker.
import type { ModelInfo } from "../models/select.ts";
import { formatTokens } from "../spend/format.ts";

export function describeModel({ window, price }: ModelInfo): string {
  const dollars = (rate: number): string => `$${rate}`.replace(/\.\d$/, "$&0");
  const cost = price ? ` · ${dollars(price.input)} in, ${dollars(price.output)} out per 1M tokens` : "";
  return `${formatTokens(window)} context${cost}`;
}
