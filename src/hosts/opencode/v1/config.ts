// What the plugin adds to OpenCode 1's config: the provider, its models, and the default model.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Config, PluginOptions } from "@opencode-ai/plugin";
import { DEFAULT_MODEL } from "../../../models/catalog.ts";
import { describeChange } from "../../../models/changes.ts";
import { listModels, type ModelInfo } from "../../../models/select.ts";
import { formatPlan } from "../../../spend/format.ts";
import { valueIn } from "../../../system/files.ts";
import { xdgFolder } from "../../../system/paths.ts";
import { withoutControlCodes } from "../../../system/redact.ts";
import type { Settings } from "../../../system/settings.ts";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../../provider.ts";
import { createLanguageModel } from "../language-model.ts";
import type { Project } from "../project.ts";
import { askBeforeDelegating } from "./delegate-tool.ts";
import { createDialect } from "./dialect.ts";

/** OpenCode compacts near `limit.input` where a model has one, while its gauge goes by `limit.context`. */
const NEVER_REACHED = 1_000_000_000;

type ProviderConfig = NonNullable<Config["provider"]>[string];
/** OpenCode takes `variants`, though its typings do not say so. */
type ModelConfig = NonNullable<ProviderConfig["models"]>[string] & { variants?: object };

/** Adds the provider and our tool's permission to OpenCode's config, keeping what the user has set for them. */
export function configure(config: Config, pluginOptions: PluginOptions, project: Project, entry: string): void {
  askBeforeDelegating(config);
  const own = config.provider?.[PROVIDER_ID] ?? {};
  project.applyOptions(pluginOptions, own.options);
  // A failure leaves the list as it is, and the next step reports its cause.
  announceNewModels(project).catch(() => {});
  const { settings } = project;
  const models = listModels(project.catalog().models, { fast: settings.fast }).map((model): [string, ModelConfig] => {
    const [ours, theirs] = [describe(model, settings), own.models?.[model.id]];
    return [model.id, { ...ours, ...theirs, limit: { ...ours.limit, ...theirs?.limit } }];
  });
  // This reaches `createCursor`. It is a function, because OpenCode serialises and shows every other option.
  const languageModel = (id: string): unknown => createLanguageModel(project, createDialect(project.notify), id);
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
  const model = settings.model ?? (project.maySignIn && wouldGuessModel(config, project) && DEFAULT_MODEL);
  if (model) config.model ??= `${PROVIDER_ID}/${model.replace(`${PROVIDER_ID}/`, "")}`;
}

/** OpenCode 1 takes its models at start-up only, so all that can be done about new ones is to say so. */
async function announceNewModels(project: Project): Promise<void> {
  const change = await project.refreshStaleModels();
  const added = change ? describeChange(change).added.filter((id) => !/[@:]/.test(id)) : [];
  const names = added.length > 3 ? `${added.slice(0, 3).join(", ")} and more` : added.join(", ");
  if (names) project.notify(`Cursor has new models: ${names}. Restart ${project.host.name} to pick them.`);
}

/**
 * Whether OpenCode would pick one of our models by itself, because the user has never chosen one. It goes by their ids,
 * and would land on an expensive one with the larger context.
 */
function wouldGuessModel(config: Config, { env, host }: Project): boolean {
  const state = join(xdgFolder(env, "STATE", host.name.toLowerCase()), "model.json");
  const hasPicked = valueIn(() => readFileSync(state, "utf8"), "recent", "0");
  return !hasPicked && Object.keys(config.provider ?? {}).every((id) => id === PROVIDER_ID);
}

function describe(
  { id, name, included, window, levels, price }: ModelInfo,
  { autoCompaction }: Settings,
): ModelConfig & Required<Pick<ModelConfig, "limit">> {
  return {
    name: `${withoutControlCodes(name)} · ${formatPlan({ included })}`,
    // The picker has the newest first. So the included models lead, and a dearer form comes after the plain ones.
    release_date: `1970-${included ? "02" : "01"}-${/[@:]/.test(id) ? "01" : "02"}`,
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
    modalities: { input: ["text", "image", "pdf"], output: ["text"] },
    limit: { context: window, output: OUTPUT_LIMIT, ...(autoCompaction ? {} : { input: NEVER_REACHED }) },
  };
}
