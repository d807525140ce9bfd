import type { Usage } from "./step.ts";

export const TOKEN_KINDS = ["input", "output", "cacheRead", "cacheWrite", "reasoning"] as const;
type TokenKind = (typeof TOKEN_KINDS)[number];

export const NO_USAGE: Usage = usageOf(() => 0);

export function usageOf(count: (kind: TokenKind) => number, cost?: number): Usage {
  const tokens = Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, count(kind)])) as Record<TokenKind, number>;
  return cost === undefined ? tokens : { ...tokens, cost };
}

/** The sum has a cost only if both have one. */
export function sumOf(a: Usage, b: Usage): Usage {
  return usageOf(
    (kind) => a[kind] + b[kind],
    a.cost === undefined || b.cost === undefined ? undefined : a.cost + b.cost,
  );
}

/** Most hosts count the cache's share of the input apart. */
export function uncachedInput({ input, cacheRead, cacheWrite }: Usage): number {
  return Math.max(0, input - cacheRead - cacheWrite);
}
