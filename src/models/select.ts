import { distance } from "fastest-levenshtein";
import { BridgeError } from "../core/errors.ts";
import type { ModelSelection } from "../core/ports.ts";
import { CATALOG, type CatalogModel, contextsOf, type Variant, valueOf, windowOf } from "./catalog.ts";

export interface ModelInfo {
  /** What a request's `model` takes. */
  id: string;
  name: string;
  /** The context window, in tokens. */
  window: number;
}

const MODEL_ID = /^(?:cursor\/)?(.*?)(?:@([^@:]+))?(:fast)?$/s;

/** Every model, followed by the `@context` and `:fast` forms that it has. */
export function listModels(): ModelInfo[] {
  return CATALOG.flatMap((model) => {
    const [smallest, ...larger] = contextsOf(model);
    const hasNamesake = CATALOG.some((other) => other !== model && other.displayName === model.displayName);
    return [smallest, ...larger].flatMap((context) =>
      [false, true].flatMap((fast) => {
        if (!pickVariant(model, context, fast)) return [];
        const label = context === smallest ? undefined : context;
        const notes = [hasNamesake && model.id, label?.toUpperCase(), fast && "fast"].filter(Boolean);
        return {
          id: `${model.id}${label ? `@${label}` : ""}${fast ? ":fast" : ""}`,
          name: notes.length > 0 ? `${model.displayName} (${notes.join(", ")})` : model.displayName,
          window: windowOf(model, context),
        };
      }),
    );
  });
}

/**
 * Turns a model id into a combination of parameters that the catalog lists. All of them are sent, because Cursor
 * fills a missing one with its dearest value.
 */
export function selectModel(id: string, preferFast: boolean): ModelSelection {
  const [, name = "", label, fast] = MODEL_ID.exec(id.trim()) ?? [];
  const model = findModel(name, id);
  const context = label?.toLowerCase() ?? contextsOf(model)[0];
  const variant =
    fast || preferFast
      ? (pickVariant(model, context, true) ?? (fast ? undefined : pickVariant(model, context, false)))
      : pickVariant(model, context, false);
  if (!variant) throw unknownModel(id);
  return { id: model.id, params: variant.params, window: windowOf(model, context) };
}

function findModel(name: string, id: string): CatalogModel {
  const exact = CATALOG.find((model) => model.id === name);
  const [model, ...others] = exact ? [exact] : CATALOG.filter(({ aliases }) => aliases?.includes(name));
  if (!model) throw unknownModel(id);
  if (others.length === 0) return model;
  const remedy = `Choose one of ${[model, ...others].map((candidate) => candidate.id).join(", ")}.`;
  throw new BridgeError("unknown-model", `${JSON.stringify(id)} is short for several`, { remedy });
}

/** Of the variants with this context and speed, the one that differs least from the model's default. */
function pickVariant(model: CatalogModel, context: string | undefined, fast: boolean): Variant | undefined {
  const defaults = model.variants.find((variant) => variant.isDefault)?.params ?? [];
  const likeness = (variant: Variant): number =>
    defaults.filter(({ id, value }) => valueOf(variant, id) === value).length;
  return model.variants
    .filter((variant) => valueOf(variant, "context") === context && (valueOf(variant, "fast") === "true") === fast)
    .sort((a, b) => likeness(b) - likeness(a))[0];
}

function unknownModel(id: string): BridgeError {
  const nearest = listModels()
    .map((model) => model.id)
    .sort((a, b) => distance(id, a) - distance(id, b))
    .slice(0, 3);
  return new BridgeError("unknown-model", JSON.stringify(id), { remedy: `The nearest are ${nearest.join(", ")}.` });
}
