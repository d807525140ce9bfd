import type { CatalogChange } from "./live-catalog.ts";
import { listModels } from "./select.ts";

/** The model ids that a refresh added, removed, or gave another name, window or set of levels. */
export function describeChange({ before, after }: CatalogChange): Record<"added" | "removed" | "changed", string[]> {
  const index = (catalog = before): Map<string, string> =>
    new Map(listModels(catalog).map((model) => [model.id, JSON.stringify(model)]));
  const [old, now] = [index(before), index(after)];
  return {
    added: [...now.keys()].filter((id) => !old.has(id)),
    removed: [...old.keys()].filter((id) => !now.has(id)),
    changed: [...now.keys()].filter((id) => old.has(id) && old.get(id) !== now.get(id)),
  };
}
