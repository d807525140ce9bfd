import { distance } from "fastest-levenshtein";
import type { ThinkingLevel } from "../contract/step.ts";
import { BridgeError } from "../contract/errors.ts";
import type { ModelSelection } from "../contract/ports.ts";
import { type CatalogModel, contextsOf, type Variant, valueOf } from "./catalog.ts";
import { billedAs, type Price, priceOf, rejectsDefaultOf, windowOf } from "./facts.ts";
import { levelsIn, nearestLevel } from "./levels.ts";

export interface ModelInfo {
  /** What a request's `model` takes. */
  id: string;
  name: string;
  /** The context window, in tokens. */
  window: number;
  /** The thinking levels that it has, cheapest first. */
  levels: ThinkingLevel[];
  /** Absent when unknown. Some models cost more for a very long prompt. */
  price?: Price;
}

export interface Preferences {
  /** Take the fast tier even without `:fast`, where there is one. */
  fast?: boolean;
  thinking?: ThinkingLevel;
}

const MODEL_ID = /^(?:cursor\/)?(.*?)(?:@([^@:]+))?(:fast)?$/s;

/** The HTTP server and pi ask for the list at every step. */
const listed = new WeakMap<CatalogModel[], { fast: boolean; models: ModelInfo[] }>();

/** Every model, followed by the `@context` and `:fast` forms that it has. Each is described as it would be sent. */
export function listModels(catalog: CatalogModel[], { fast = false }: Preferences = {}): ModelInfo[] {
  const known = listed.get(catalog);
  const models = known?.fast === fast ? known.models : describeAll(catalog, { fast });
  listed.set(catalog, { fast, models });
  return [...models];
}

function describeAll(catalog: CatalogModel[], preferences: Preferences): ModelInfo[] {
  return catalog.flatMap((model) => {
    const [smallest, ...larger] = contextsOf(model);
    const hasNamesake = catalog.some((other) => other !== model && other.displayName === model.displayName);
    return [smallest, ...larger].flatMap((context) =>
      [false, true].flatMap((fast): ModelInfo[] => {
        const variants = variantsFor(model, context, fast, preferences);
        if (!variants[0]) return [];
        const label = context === smallest ? undefined : context;
        const notes = [hasNamesake && model.id, label?.toUpperCase(), fast && "fast"].filter(Boolean);
        return [
          {
            id: `${model.id}${label ? `@${label}` : ""}${fast ? ":fast" : ""}`,
            name: notes.length > 0 ? `${model.displayName} (${notes.join(", ")})` : model.displayName,
            window: windowOf(model.id, context),
            levels: [...levelsIn(variants).keys()],
            price: priceOf(billedAs({ id: model.id, params: variants[0].params })),
          },
        ];
      }),
    );
  });
}

/**
 * Turns a model id into a combination of parameters that the catalog lists. All of them are sent, because Cursor
 * fills a missing one with its dearest value.
 */
export function selectModel(catalog: CatalogModel[], id: string, preferences: Preferences = {}): ModelSelection {
  const [, name = "", label, fast] = MODEL_ID.exec(id.trim()) ?? [];
  const model = findModel(catalog, name, id);
  const contexts = contextsOf(model);
  const context = label
    ? (contexts.find((known) => known.toLowerCase() === label.toLowerCase()) ?? label)
    : contexts[0];
  const variants = variantsFor(model, context, Boolean(fast), preferences);
  const variant = (preferences.thinking && nearestLevel(variants, preferences.thinking)) ?? variants[0];
  if (!variant) throw unknownModel(catalog, id);
  const params = variant.params.filter(
    (param) => !rejectsDefaultOf(model.id, param.id) || param.value !== valueOf(defaultOf(model), param.id),
  );
  return { id: model.id, params, window: windowOf(model.id, context) };
}

function findModel(catalog: CatalogModel[], name: string, id: string): CatalogModel {
  const exact = catalog.find((model) => model.id === name);
  const [model, ...others] = exact ? [exact] : catalog.filter(({ aliases }) => aliases?.includes(name));
  if (!model) throw unknownModel(catalog, id);
  if (others.length === 0) return model;
  const remedy = `Choose one of ${[model, ...others].map((candidate) => candidate.id).join(", ")}.`;
  throw new BridgeError("unknown-model", `${JSON.stringify(id)} is short for several`, { remedy });
}

function defaultOf(model: CatalogModel): Variant {
  return model.variants.find((variant) => variant.isDefault) ?? { params: [] };
}

/** The variants with this context and speed, those most like the model's default first. */
function variantsFor(
  model: CatalogModel,
  context: string | undefined,
  fast: boolean,
  preferences: Preferences,
): Variant[] {
  const defaults = defaultOf(model).params;
  const likeness = (variant: Variant): number =>
    defaults.filter(({ id, value }) => valueOf(variant, id) === value).length;
  const isFast = (variant: Variant): boolean => valueOf(variant, "fast") === "true";
  const inContext = model.variants.filter((variant) => valueOf(variant, "context") === context);
  const wanted = fast || (preferences.fast === true && inContext.some(isFast));
  return inContext
    .filter((variant) => isFast(variant) === wanted)
    .map((variant) => ({ variant, likeness: likeness(variant) }))
    .sort((a, b) => b.likeness - a.likeness)
    .map(({ variant }) => variant);
}

function unknownModel(catalog: CatalogModel[], id: string): BridgeError {
  return notAmong(listModels(catalog), id.slice(0, 100));
}

/** The error for an id that is none of these models. It names the nearest. */
export function notAmong(models: ModelInfo[], id: string): BridgeError {
  const nearest = models.map((model) => model.id).sort((a, b) => distance(id, a) - distance(id, b));
  const remedy = `The nearest are ${nearest.slice(0, 3).join(", ")}.`;
  return new BridgeError("unknown-model", JSON.stringify(id), { remedy });
}
