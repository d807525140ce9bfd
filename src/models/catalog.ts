import shipped from "./catalog.json" with { type: "json" };

export interface Variant {
  params: { id: string; value: string }[];
  isDefault?: boolean;
}

/** An item of `Cursor.models.list()`, as far as we read it. It has at least one variant. */
export interface CatalogModel {
  id: string;
  displayName: string;
  aliases?: string[];
  variants: Variant[];
}

export const DEFAULT_MODEL = "composer-2.5";
export const SHIPPED_CATALOG: CatalogModel[] = shipped.models;

export function valueOf(variant: Variant, parameter: string): string | undefined {
  return variant.params.find(({ id }) => id === parameter)?.value;
}

export function tokensIn(label = ""): number | undefined {
  const match = /^([\d.]+)([km])$/i.exec(label);
  return match ? Number(match[1]) * (match[2]?.toLowerCase() === "m" ? 1e6 : 1e3) : undefined;
}

/** A model's `context` labels, smallest first. Undefined stands for variants that have none, and counts as smallest. */
export function contextsOf(model: CatalogModel): (string | undefined)[] {
  const labels = new Set(model.variants.map((variant) => valueOf(variant, "context")));
  const named = [...labels].filter((label) => label !== undefined);
  named.sort((a, b) => (tokensIn(a) ?? Infinity) - (tokensIn(b) ?? Infinity));
  return labels.has(undefined) ? [undefined, ...named] : named;
}

/** Cursor's mark for a model without zero data retention: its provider keeps the prompts and replies. */
export const RETENTION_LABEL = "(NO ZDR)";

/** Cursor may put the mark only on the labels of a model's variants, which no host shows. */
export function withRetentionLabel(name: string, labels: string[]): string {
  const isMissing = !name.includes(RETENTION_LABEL) && labels.some((label) => label.includes(RETENTION_LABEL));
  return isMissing ? `${name} ${RETENTION_LABEL}` : name;
}
