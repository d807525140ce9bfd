import { z } from "zod";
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

const item = z.object({
  id: z.string().min(1),
  displayName: z.string().optional(),
  aliases: z.array(z.string()).optional(),
  parameters: z.array(z.object({ id: z.string(), values: z.array(z.object({ value: z.string() })) })).default([]),
  variants: z
    .array(
      z.object({ params: z.array(z.object({ id: z.string(), value: z.string() })), isDefault: z.boolean().optional() }),
    )
    .default([]),
});

/** Reads a list of models. An item that makes no sense is left out, so that it does not cost the others. */
export function readCatalog(items: unknown): CatalogModel[] {
  return (Array.isArray(items) ? items : []).flatMap((candidate) => {
    const model = item.safeParse(candidate).data;
    if (!model) return [];
    const { id, displayName = id, aliases, parameters, variants } = model;
    return [{ id, displayName, aliases, variants: variants.length > 0 ? variants : everyCombination(parameters) }];
  });
}

function everyCombination(parameters: z.output<typeof item>["parameters"]): Variant[] {
  let variants: Variant[] = [{ params: [] }];
  for (const { id, values } of parameters.filter((parameter) => parameter.values.length > 0)) {
    variants = variants.flatMap(({ params }) => values.map(({ value }) => ({ params: [...params, { id, value }] })));
  }
  return variants;
}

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
