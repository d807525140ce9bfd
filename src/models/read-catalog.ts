import { z } from "zod";
import type { CatalogModel, Variant } from "./catalog.ts";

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
