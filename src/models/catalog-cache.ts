import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { digestOf } from "../contract/records.ts";
import type { BackendChoice, BackendName } from "../backends/registry.ts";
import { attempt, removeIfPossible, writeInPrivateFolder } from "../system/files.ts";
import { type CatalogModel, contextsOf, SHIPPED_CATALOG, valueOf } from "./catalog.ts";

const VERSION = 1;
const FRESH_FOR_MS = 60 * 60 * 1000;

export interface KnownCatalog {
  models: CatalogModel[];
  /** Absent for the shipped list. */
  fetchedAt?: number;
  /** Good for showing only: the backend takes nothing but the ids on its own list. */
  isProvisional?: boolean;
}

/** The CLI has no choice of context. */
const BEFORE_FIRST_FETCH: Record<BackendName, KnownCatalog> = {
  sdk: { models: SHIPPED_CATALOG },
  cli: { models: SHIPPED_CATALOG.map(withSmallestContext), isProvisional: true },
};

function withSmallestContext(model: CatalogModel): CatalogModel {
  const [smallest] = contextsOf(model);
  return { ...model, variants: model.variants.filter((variant) => valueOf(variant, "context") === smallest) };
}

export function isStale({ fetchedAt = 0 }: KnownCatalog): boolean {
  return Math.abs(Date.now() - fetchedAt) >= FRESH_FOR_MS;
}

/** Each account's list of models, by its backend and key. No key stands for the backend's own login. It never uses the network. */
export class CatalogCache {
  readonly #folder: string;
  readonly #backendFor: BackendChoice;
  readonly #loaded = new Map<string, { changedAt?: number; catalog: KnownCatalog }>();

  constructor(folder: string, backendFor: BackendChoice) {
    this.#backendFor = backendFor;
    this.#folder = folder;
  }

  /** The shipped list, if none was saved or it cannot be read. */
  read(apiKey: string | undefined): KnownCatalog {
    const path = this.#pathOf(apiKey);
    const changedAt = changeTime(path);
    const loaded = this.#loaded.get(path);
    if (loaded && loaded.changedAt === changedAt) return loaded.catalog;
    const catalog = attempt(() => readSaved(path)) ?? BEFORE_FIRST_FETCH[this.#backendFor(apiKey)];
    this.#loaded.set(path, { changedAt, catalog });
    return catalog;
  }

  /** If the disk refuses, the list still serves this process. */
  write(apiKey: string | undefined, models: CatalogModel[]): void {
    const path = this.#pathOf(apiKey);
    const catalog = { fetchedAt: Date.now(), models };
    const saved = { version: VERSION, digest: shortDigestOf(JSON.stringify(models)), ...catalog };
    attempt(() => writeInPrivateFolder(path, JSON.stringify(saved)));
    this.#loaded.set(path, { changedAt: changeTime(path), catalog });
  }

  /** For when a stored login has become another account's. */
  forgetLogin(): void {
    for (const backend of ["sdk", "cli"] as const) {
      removeIfPossible(this.#pathOf(undefined, backend));
      this.#loaded.delete(this.#pathOf(undefined, backend));
    }
  }

  #pathOf(apiKey: string | undefined, backend = this.#backendFor(apiKey)): string {
    const account = apiKey ? shortDigestOf(apiKey) : "login";
    return join(this.#folder, backend === "sdk" ? `${account}.json` : `${backend}-${account}.json`);
  }
}

/** A digest vouches for the list, since a schema would make every host's start wait for zod to load. */
function readSaved(path: string): KnownCatalog | undefined {
  const { version, digest, models, fetchedAt } = JSON.parse(readFileSync(path, "utf8"));
  const isSound = version === VERSION && digest === shortDigestOf(JSON.stringify(models)) && Number.isFinite(fetchedAt);
  return isSound ? { models, fetchedAt } : undefined;
}

function shortDigestOf(text: string): string {
  return digestOf(text).slice(0, 16);
}

function changeTime(path: string): number | undefined {
  return attempt(() => statSync(path, { throwIfNoEntry: false })?.mtimeMs);
}
