// Fetches an account's list of models. It loads zod, so a host's start uses only the cache.
import { z } from "zod";
import { BridgeError } from "../contract/errors.ts";
import type { Accounts } from "../contract/accounts.ts";
import type { ModelSelection } from "../contract/ports.ts";
import { type CatalogModel, type Variant, withRetentionLabel } from "./catalog.ts";
import { type CatalogCache, isStale } from "./catalog-cache.ts";
import { type Preferences, selectModel } from "./select.ts";

/** After a failure, or for a model that stays unknown, Cursor is asked again no sooner than this. */
const ASK_AGAIN_MS = 60 * 1000;

export interface CatalogChange {
  before: CatalogModel[];
  after: CatalogModel[];
}

/** Keeps the cache up to date from Cursor. */
export class LiveCatalog {
  readonly #cache: CatalogCache;
  readonly #accountsFor: (apiKey: string | undefined) => Accounts;
  readonly #askedAt = new Map<string | undefined, number>();

  constructor(cache: CatalogCache, accountsFor: (apiKey: string | undefined) => Accounts) {
    this.#cache = cache;
    this.#accountsFor = accountsFor;
  }

  async refresh(
    apiKey: string | undefined,
    { background = false, signal }: { background?: boolean; signal?: AbortSignal } = {},
  ): Promise<CatalogChange> {
    signal?.throwIfAborted();
    const before = this.#cache.read(apiKey).models;
    const after = readCatalog(await this.#accountsFor(apiKey).listModels(apiKey, { background, signal }));
    if (after.length === 0) throw new BridgeError("service-failed", "its list of models is empty or cannot be read");
    this.#cache.write(apiKey, after);
    return { before, after };
  }

  /** Never rejects, and keeps no process alive. Undefined if there was no need or no answer. */
  async refreshIfStale(apiKey: string | undefined): Promise<CatalogChange | undefined> {
    const askedLately = Date.now() - (this.#askedAt.get(apiKey) ?? 0) < ASK_AGAIN_MS;
    if (askedLately || !isStale(this.#cache.read(apiKey))) return undefined;
    this.#askedAt.set(apiKey, Date.now());
    return this.refresh(apiKey, { background: true }).catch(() => undefined);
  }

  /**
   * A model that is not on the list may be newer than the list, so Cursor is asked before it is refused. If Cursor does
   * not answer, that failure is the error: the model may well exist, and the key be at fault.
   */
  async select(
    apiKey: string | undefined,
    id: string,
    preferences: Preferences,
    signal?: AbortSignal,
  ): Promise<ModelSelection> {
    const { models, fetchedAt = 0, isProvisional } = this.#cache.read(apiKey);
    try {
      if (!isProvisional) return selectModel(models, id, preferences);
    } catch (error) {
      if (Math.abs(Date.now() - fetchedAt) < ASK_AGAIN_MS) throw error;
    }
    return selectModel((await this.refresh(apiKey, { signal })).after, id, preferences);
  }
}

const item = z.object({
  id: z.string().min(1),
  displayName: z.string().optional(),
  aliases: z.array(z.string()).optional(),
  parameters: z.array(z.object({ id: z.string(), values: z.array(z.object({ value: z.string() })) })).default([]),
  variants: z
    .array(
      z.object({
        params: z.array(z.object({ id: z.string(), value: z.string() })),
        displayName: z.string().optional().catch(undefined),
        isDefault: z.boolean().optional(),
      }),
    )
    .default([]),
});

/** Reads a list of models. An item that makes no sense is left out, so that it does not cost the others. */
export function readCatalog(items: unknown): CatalogModel[] {
  return (Array.isArray(items) ? items : []).flatMap((candidate) => {
    const model = item.safeParse(candidate).data;
    if (!model) return [];
    const { id, aliases, parameters } = model;
    const labels = model.variants.map((variant) => variant.displayName ?? "");
    const displayName = withRetentionLabel(model.displayName ?? id, labels);
    const variants = model.variants.map(({ params, isDefault }) => ({ params, isDefault }));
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
