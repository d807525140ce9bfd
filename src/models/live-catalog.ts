import { BridgeError } from "../contract/errors.ts";
import type { Accounts, ModelSelection } from "../contract/ports.ts";
import type { CatalogModel } from "./catalog.ts";
import { type CatalogCache, isStale } from "./catalog-cache.ts";
import { readCatalog } from "./read-catalog.ts";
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

  async refresh(apiKey: string | undefined, { background = false } = {}): Promise<CatalogChange> {
    const before = this.#cache.read(apiKey).models;
    const after = readCatalog(await this.#accountsFor(apiKey).listModels(apiKey, { background }));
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

  /** A model that is not on the list may be newer than the list, so Cursor is asked before it is refused. */
  async select(apiKey: string | undefined, id: string, preferences: Preferences): Promise<ModelSelection> {
    const { models, fetchedAt = 0, isProvisional } = this.#cache.read(apiKey);
    if (isProvisional) return selectModel((await this.refresh(apiKey)).after, id, preferences);
    try {
      return selectModel(models, id, preferences);
    } catch (error) {
      const change =
        Date.now() - fetchedAt < ASK_AGAIN_MS ? undefined : await this.refresh(apiKey).catch(() => undefined);
      if (!change) throw error;
      return selectModel(change.after, id, preferences);
    }
  }
}
