// The provider and its models, in OpenCode 2's picker.
import type { Model, Plugin, Provider } from "@opencode/plugin";
import { DEFAULT_MODEL } from "../../../models/catalog.ts";
import { listModels, type ModelInfo } from "../../../models/select.ts";
import { withoutControlCodes } from "../../../system/redact.ts";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../../provider.ts";
import type { Project } from "../project.ts";

/**
 * OpenCode compacts near the smaller of `limit.input` and `limit.context`, and never if that is not above 0.
 * Its gauge goes by `limit.context` alone, and it still compacts after an overflow.
 */
const NO_THRESHOLD = -1;

export async function addModels(context: Plugin.Context, project: Project, entry: string): Promise<void> {
  const info = { id: PROVIDER_ID, name: "Cursor", package: `aisdk:${entry}`, activation: "enabled" } as Provider.Info;
  await context.provider.transform((editor) => {
    editor.add({ info, models: listModels(project.catalog().models).map(describe) });
  });
  // The user's options for the provider are added after the transform above, so whatever depends on them is set here.
  // The user's settings for single models are added after this one, and override it.
  await context.model.transform((editor) => {
    project.applyOptions(context.options, editor.provider.get(PROVIDER_ID)?.provider.settings);
    const { fast, autoCompaction, model: preferred } = project.settings;
    for (const model of listModels(project.catalog().models, { fast })) {
      if (!editor.get(PROVIDER_ID, model.id)) continue;
      editor.update(PROVIDER_ID, model.id, (draft) => {
        Object.assign(draft, { cost: costOf(model) });
        if (!autoCompaction) draft.limit = { input: NO_THRESHOLD, ...draft.limit };
      });
    }
    if (preferred) editor.default.set(PROVIDER_ID, preferred.replace(`${PROVIDER_ID}/`, ""));
  });
  // A failure leaves the list as it is, and the next step reports its cause.
  project
    .refreshStaleModels()
    .then((change) => change && context.provider.reload())
    .catch(() => {});
}

/** Lists the models of the account that is signed in now: at once as last fetched, and again if that list was stale. */
export async function updateModels({ provider }: Plugin.Context, project: Project): Promise<void> {
  await provider.reload();
  if (await project.refreshStaleModels()) await provider.reload();
}

function describe({ id, name, window, levels }: ModelInfo): Model.Info {
  const model = {
    id,
    modelID: id,
    providerID: PROVIDER_ID,
    name: withoutControlCodes(name),
    capabilities: { tools: true, input: ["text", "image"], output: ["text"] },
    variants: levels.map((level) => ({ id: level, settings: { level } })),
    // With no choice by the user, OpenCode takes the newest model. That is to be our default, not an expensive one.
    time: { released: id === DEFAULT_MODEL ? 1 : 0 },
    cost: [],
    status: "active",
    enabled: true,
    limit: { context: window, output: OUTPUT_LIMIT },
  };
  // OpenCode's types brand each id, which only its own schemas can do.
  return model as unknown as Model.Info;
}

function costOf({ price }: ModelInfo): object[] {
  if (!price) return [];
  return [{ input: price.input, output: price.output, cache: { read: price.cacheRead, write: price.cacheWrite } }];
}
