// The provider and its models, in OpenCode 2's picker.
import type { Model, Plugin, Provider } from "@opencode/plugin";
import type { ModelEditor } from "@opencode/plugin/promise/model";
import { type CatalogModel, DEFAULT_MODEL } from "../../../models/catalog.ts";
import { listModels, type ModelInfo } from "../../../models/select.ts";
import { formatPlan } from "../../../spend/format.ts";
import { withoutControlCodes } from "../../../system/redact.ts";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../../provider.ts";
import type { Project } from "../project.ts";

/**
 * OpenCode compacts near the smaller of `limit.input` and `limit.context`, and never if that is not above 0.
 * Its gauge goes by `limit.context` alone, and it still compacts after an overflow.
 */
const NO_THRESHOLD = -1;

export class Picker {
  readonly #context: Plugin.Context;
  readonly #project: Project;
  /** The catalog that OpenCode was last given. */
  #listed?: CatalogModel[];

  constructor(context: Plugin.Context, project: Project) {
    this.#context = context;
    this.#project = project;
  }

  /** `entry` is the URL of the module that exports the provider's factory. */
  async add(entry: string): Promise<void> {
    const info = { id: PROVIDER_ID, name: "Cursor", package: `aisdk:${entry}`, activation: "enabled" } as Provider.Info;
    await this.#context.provider.transform((editor) => {
      this.#listed = this.#project.catalog().models;
      editor.add({ info, models: listModels(this.#listed).map(describe) });
    });
    // The user's options for the provider are added after the transform above, so whatever depends on them is set here.
    // The user's settings for single models are added after this one, and override it.
    await this.#context.model.transform((editor) => this.#applySettings(editor));
  }

  /** Has OpenCode list the models again if they have changed. A reload rebuilds every provider, so it is avoided otherwise. */
  async update(): Promise<void> {
    if (this.#listed !== this.#project.catalog().models) await this.#context.provider.reload();
  }

  /** Lists the signed-in account's models: at once as they were last fetched, and again if that list was stale. */
  async refresh(): Promise<void> {
    await this.update();
    await this.#project.refreshStaleModels();
    await this.update();
  }

  #applySettings(editor: ModelEditor): void {
    this.#project.applyOptions(this.#context.options, editor.provider.get(PROVIDER_ID)?.provider.settings);
    const { fast, autoCompaction, model: preferred } = this.#project.settings;
    for (const model of listModels(this.#listed ?? [], { fast })) {
      if (!editor.get(PROVIDER_ID, model.id)) continue;
      editor.update(PROVIDER_ID, model.id, (draft) => {
        Object.assign(draft, { cost: costOf(model) });
        if (!autoCompaction) draft.limit = { input: NO_THRESHOLD, ...draft.limit };
      });
    }
    if (preferred) editor.default.set(PROVIDER_ID, preferred.replace(`${PROVIDER_ID}/`, ""));
  }
}

function describe({ id, name, included, window, levels }: ModelInfo): Model.Info {
  const model = {
    id,
    modelID: id,
    providerID: PROVIDER_ID,
    name: `${withoutControlCodes(name)} · ${formatPlan({ included })}`,
    capabilities: { tools: true, input: ["text", "image", "pdf"], output: ["text"] },
    variants: levels.map((level) => ({ id: level, settings: { level } })),
    // With no choice by the user, OpenCode takes the newest model. That is to be our default, not an expensive one.
    // The picker has the newest first, which puts the included models on top.
    time: { released: id === DEFAULT_MODEL ? 2 : Number(included) },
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
