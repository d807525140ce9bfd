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

/** A model's `context` labels, smallest first. */
export function contextsOf(model: CatalogModel): string[] {
  const labels = new Set(model.variants.flatMap((variant) => valueOf(variant, "context") ?? []));
  return [...labels].sort((a, b) => (tokensIn(a) ?? Infinity) - (tokensIn(b) ?? Infinity));
}
