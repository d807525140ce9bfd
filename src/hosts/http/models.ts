import { type ModelInfo, notAmong } from "../../models/select.ts";

/** Leaves out what a vendor's name for a model may have and Cursor's lacks: a prefix, a date, dots. */
function essence(id: string): string {
  return id
    .toLowerCase()
    .replace(/^(cursor|openai|anthropic)\//, "")
    .replace(/\[1m\]$/, "@1m")
    .replace(/-(\d{8}|\d{4}-\d\d-\d\d)(?=$|[@:])/, "")
    .replaceAll(".", "-");
}

/** The catalog's entry for this very model. Another model is never put in its place. */
export function findModel(models: ModelInfo[], id: string): ModelInfo | undefined {
  const wanted = essence(id);
  return models.find((model) => model.id === id) ?? models.find((model) => essence(model.id) === wanted);
}

export function requireModel(models: ModelInfo[], id: string): ModelInfo {
  const model = findModel(models, id);
  if (model) return model;
  throw notAmong(models, id);
}

// The catalog has no release dates, for which both protocols use the epoch.
export function toOpenAiModel({ id, name, window }: ModelInfo): object {
  return { id, object: "model", created: 0, owned_by: "cursor", name, context_length: window };
}

export function toAnthropicModel({ id, name, window }: ModelInfo): object {
  return { id, type: "model", created_at: "1970-01-01T00:00:00Z", display_name: name, max_input_tokens: window };
}

export function toOpenAiList(models: ModelInfo[]): object {
  return { object: "list", data: models.map(toOpenAiModel) };
}

export function toAnthropicList(models: ModelInfo[]): object {
  const ends = { first_id: models[0]?.id ?? null, last_id: models.at(-1)?.id ?? null };
  return { data: models.map(toAnthropicModel), has_more: false, ...ends };
}
