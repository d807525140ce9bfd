// GitHub Copilot CLI. A providers file puts each model in its picker, and needs no GitHub sign-in.
import { join } from "node:path";
import { OUTPUT_LIMIT, PROVIDER_ID } from "../../hosts/provider.ts";
import { homeOf } from "../../system/paths.ts";
import type { HttpClient } from "../client.ts";

export const copilot: HttpClient = {
  kind: "http",
  id: "copilot",
  name: "Copilot CLI",
  installCommand: "npm install -g @github/copilot",

  prepare({ args, env, models, model, writeJson }, { url, token }) {
    const providers = {
      providers: [{ name: PROVIDER_ID, type: "openai", baseUrl: `${url}/v1`, apiKey: token }],
      models: models.map(({ id, name, window, levels }) => ({
        id,
        provider: PROVIDER_ID,
        name,
        // Copilot chooses its prompts and tools by the plain name of a model that it knows.
        modelId: id.replace(/[@:].*/, ""),
        wireModel: id,
        maxContextWindowTokens: window,
        maxPromptTokens: window - OUTPUT_LIMIT,
        maxOutputTokens: OUTPUT_LIMIT,
        capabilities: { supports: { vision: true, reasoningEffort: levels.length > 0 } },
      })),
    };
    const ownProvider = Object.keys(env).filter((name) => name.startsWith("COPILOT_PROVIDER_"));
    return {
      args,
      env: {
        ...Object.fromEntries(ownProvider.map((name) => [name, undefined])),
        COPILOT_PROVIDERS_CONFIG: writeJson("providers.json", providers),
        COPILOT_MODEL: `${PROVIDER_ID}/${model.id}`,
      },
      pickFile: {
        path: join(env.COPILOT_HOME || join(homeOf(env), ".copilot"), "settings.json"),
        modelKey: ["model"],
        otherKeys: [["effortLevel"], ["contextTier"]],
      },
    };
  },

  baseUrl: ({ COPILOT_PROVIDER_BASE_URL: url }) => (url ? { source: "COPILOT_PROVIDER_BASE_URL", url } : undefined),
};
