// GitHub Copilot CLI. A providers file puts each model in its picker, and needs no GitHub sign-in.
import { join } from "node:path";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../hosts/provider.ts";
import type { ModelInfo } from "../models/select.ts";
import { formatPlan } from "../spend/format.ts";
import { homeOf } from "../system/paths.ts";
import { optionValue } from "./shared/arguments.ts";
import type { HttpIntegration } from "./shared/integration.ts";
import { proxyExceptions } from "./shared/launch.ts";

export const copilot: HttpIntegration = {
  kind: "http",
  id: "copilot",
  name: "Copilot CLI",
  installCommand: "npm install -g @github/copilot",

  prepare({ args, env, models, model, write }, { url, token }) {
    const providers = {
      providers: [{ name: PROVIDER_ID, type: "openai", baseUrl: `${url}/v1`, apiKey: token }],
      models: models.map(toEntry),
    };
    const start = optionValue(args, "--model") ? [] : [`--model=${PROVIDER_ID}/${model.id}`];
    const path = join(env.COPILOT_HOME || join(homeOf(env), ".copilot"), "settings.json");
    const modelIds = models.map(({ id }) => `${PROVIDER_ID}/${id}`);
    return {
      // A secret variable is withheld from the commands and MCP servers that Copilot runs.
      args: ["--secret-env-vars=COPILOT_PROVIDERS_CONFIG", ...start, ...args],
      env: { COPILOT_PROVIDERS_CONFIG: write("providers.json", providers), ...proxyExceptions(env) },
      pickFiles: [{ path, keys: [["model"], ["effortLevel"], ["contextTier"]], modelIds }],
    };
  },

  baseUrl: ({ COPILOT_PROVIDER_BASE_URL: url }) => (url ? { source: "COPILOT_PROVIDER_BASE_URL", url } : undefined),

  requests: {
    // Only the first request of a turn has the first header.
    recognise: (header) => header("x-interaction-type") ?? header("x-initiator"),
    purpose: (header) => (header("x-interaction-type") === "conversation-compaction" ? "side-request" : undefined),
  },
};

function toEntry(model: ModelInfo): object {
  const { id, name, window, levels } = model;
  return {
    id,
    provider: PROVIDER_ID,
    name: `${name} · ${formatPlan(model)}`,
    // Copilot chooses its prompts and tools by the plain name of a model that it knows.
    modelId: id.replace(/[@:].*/, ""),
    wireModel: id,
    maxContextWindowTokens: window,
    maxPromptTokens: window - OUTPUT_LIMIT,
    maxOutputTokens: OUTPUT_LIMIT,
    capabilities: { supports: { vision: true, reasoningEffort: levels.length > 0 } },
  };
}
