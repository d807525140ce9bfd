import shipped from "./catalog.json" with { type: "json" };

export interface Variant {
  params: { id: string; value: string }[];
  isDefault?: boolean;
}

/** An item of `Cursor.models.list()`, as far as we read it. */
export interface CatalogModel {
  id: string;
  displayName: string;
  aliases?: string[];
  variants: Variant[];
}

export const DEFAULT_MODEL = "composer-2.5";
export const CATALOG: CatalogModel[] = shipped.models;

const WINDOWS: Record<string, number> = shipped.windows;
/** The smallest window that any of Cursor's models is known to have. */
const SAFE_WINDOW = 200_000;

export function valueOf(variant: Variant, parameter: string): string | undefined {
  return variant.params.find(({ id }) => id === parameter)?.value;
}

function tokensIn(label = ""): number | undefined {
  const match = /^([\d.]+)([km])$/.exec(label);
  return match ? Number(match[1]) * (match[2] === "m" ? 1e6 : 1e3) : undefined;
}

/** A model's `context` labels, smallest first. */
export function contextsOf(model: CatalogModel): string[] {
  const labels = new Set(model.variants.flatMap((variant) => valueOf(variant, "context") ?? []));
  return [...labels].sort((a, b) => (tokensIn(a) ?? 0) - (tokensIn(b) ?? 0));
}

/** A recorded window goes before the label, which can overstate it. */
export function windowOf(model: CatalogModel, context?: string): number {
  return WINDOWS[`${model.id}@${context}`] ?? tokensIn(context) ?? WINDOWS[model.id] ?? SAFE_WINDOW;
}
