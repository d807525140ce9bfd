import type { Config, PluginOptions } from "@opencode-ai/plugin";
import { DEFAULT_MODEL } from "../../models/catalog.ts";
import { isStale } from "../../models/catalog-cache.ts";
import { listModels, type ModelInfo } from "../../models/select.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import type { Settings } from "../../system/settings.ts";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../provider.ts";
import { wouldGuessModel } from "./default-model.ts";
import { askBeforeDelegating } from "./delegate-tool.ts";
import { createLanguageModel } from "./language-model.ts";
import type { Project } from "./project.ts";

/** A cloned project can set OpenCode's options, so they reach only the settings that are harmless in its hands. */
const OPTION_KEYS: (keyof Settings)[] = ["model", "fast", "autoCompaction"];
/** OpenCode compacts near `limit.input` where a model has one, while its gauge goes by `limit.context`. */
const NEVER_REACHED = 1_000_000_000;

type ProviderConfig = NonNullable<Config["provider"]>[string];
/** OpenCode takes `variants`, though its typings do not say so. */
type ModelConfig = NonNullable<ProviderConfig["models"]>[string] & { variants?: object };

/** Adds the provider and our tool's permission to OpenCode's config, keeping what the user has set for them. */
export function configure(config: Config, pluginOptions: PluginOptions, project: Project, entry: string): void {
  askBeforeDelegating(config);
  const own = config.provider?.[PROVIDER_ID] ?? {};
  project.configure([
    { source: "the plugin's options in OpenCode's config", values: pluginOptions, keys: OPTION_KEYS },
    {
      source: `provider.${PROVIDER_ID}.options in OpenCode's config`,
      // The others there are OpenCode's own.
      values: Object.fromEntries(OPTION_KEYS.map((key) => [key, own.options?.[key]])),
    },
  ]);
  const { settings } = project;
  const catalog = project.catalog();
  // With no sign of a sign-in, an engine would be started for nothing. The first step refreshes the list anyway.
  const maySignIn = project.apiKey || catalog.fetchedAt || catalog.isProvisional;
  if (isStale(catalog) && maySignIn) project.refreshModels().catch(() => {});
  const models = listModels(catalog.models, { fast: settings.fast }).map((model): [string, ModelConfig] => {
    const [ours, theirs] = [describe(model, settings), own.models?.[model.id]];
    return [model.id, { ...ours, ...theirs, limit: { ...ours.limit, ...theirs?.limit } }];
  });
  const languageModel = (id: string, apiKey?: string): unknown =>
    createLanguageModel({ project, provider: PROVIDER_ID, modelId: id, apiKey });
  config.provider = {
    ...config.provider,
    [PROVIDER_ID]: {
      name: "Cursor",
      env: ["CURSOR_API_KEY"],
      ...own,
      npm: entry,
      options: { ...own.options, languageModel },
      models: { ...own.models, ...Object.fromEntries(models) },
    },
  };
  const model = settings.model ?? (maySignIn && wouldGuessModel(config, PROVIDER_ID, process.env) && DEFAULT_MODEL);
  if (model) config.model ??= `${PROVIDER_ID}/${model.replace(`${PROVIDER_ID}/`, "")}`;
}

function describe(
  { name, window, levels, price }: ModelInfo,
  { autoCompaction }: Settings,
): ModelConfig & Required<Pick<ModelConfig, "limit">> {
  return {
    name: withoutControlCodes(name),
    reasoning: levels.length > 0,
    // A title request takes the first variant, so the cheapest must lead.
    variants: Object.fromEntries(levels.map((level) => [level, { level }])),
    cost: price && {
      input: price.input,
      output: price.output,
      cache_read: price.cacheRead,
      cache_write: price.cacheWrite,
    },
    tool_call: true,
    attachment: true,
    modalities: { input: ["text", "image"], output: ["text"] },
    limit: { context: window, output: OUTPUT_LIMIT, ...(autoCompaction ? {} : { input: NEVER_REACHED }) },
  };
}
