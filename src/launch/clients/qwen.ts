// Qwen Code. Only its system settings override the providers in the user's own, so a generated file takes their place.
import { dirname, join, resolve } from "node:path";
import type { ModelInfo } from "../../models/select.ts";
import { type Environment, homeOf } from "../../system/paths.ts";
import { type HttpClient, TOKEN_VARIABLE } from "../client.ts";
import { describeModel } from "../models.ts";
import { merged, readConfig, textAt, valueAt, valuesIfReadable } from "../user-config.ts";

const SYSTEM_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/QwenCode",
  win32: "C:\\ProgramData\\qwen-code",
};

const SUGGESTIONS = ["ui", "enableFollowupSuggestions"];

export const qwen: HttpClient = {
  kind: "http",
  id: "qwen",
  name: "Qwen Code",
  installCommand: "npm install -g @qwen-code/qwen-code",

  prepare({ args, env, models, model, writeJson }, { url, token }) {
    const system =
      env.QWEN_CODE_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDERS[process.platform] ?? "/etc/qwen-code", "settings.json");
    const baseUrl = `${url}/v1`;
    // What an administrator has put in the real system settings still applies.
    const settings = merged(readConfig(system).values, {
      security: { auth: { selectedType: "openai" } },
      model: { name: model.id, baseUrl },
      fastModel: "",
      // Each suggestion is a further paid request, so it is off unless the user has asked for it.
      ui: { enableFollowupSuggestions: valueAt(valuesIfReadable(userSettings(env)), ...SUGGESTIONS) === true },
    });
    const modelProviders = { openai: models.map((each) => toEntry(each, baseUrl)) };
    return {
      args,
      env: {
        QWEN_CODE_SYSTEM_SETTINGS_PATH: writeJson("settings.json", { ...settings, modelProviders }),
        // Unless it is named, Qwen Code looks for this file beside the one above.
        QWEN_CODE_SYSTEM_DEFAULTS_PATH:
          env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json"),
        OPENAI_MODEL: model.id,
        [TOKEN_VARIABLE]: token,
      },
      pickFile: {
        path: userSettings(env),
        modelKey: ["model", "name"],
        otherKeys: [
          ["model", "baseUrl"],
          ["model", "reasoningEffort"],
          ["security", "auth", "selectedType"],
          ["fastModel"],
        ],
      },
    };
  },

  baseUrl(env) {
    if (env.OPENAI_BASE_URL) return { source: "OPENAI_BASE_URL", url: env.OPENAI_BASE_URL };
    const source = userSettings(env);
    const settings = valuesIfReadable(source);
    const url = textAt(settings, "model", "baseUrl") ?? textAt(settings, "security", "auth", "baseUrl");
    return url ? { source, url } : undefined;
  },
};

function toEntry(model: ModelInfo, baseUrl: string): object {
  const efforts = model.levels.filter((level) => level !== "off" && level !== "minimal");
  const defaultEffort = efforts.find((level) => level === model.defaultLevel) ?? efforts[0];
  return {
    id: model.id,
    name: model.name,
    description: describeModel(model),
    baseUrl,
    envKey: TOKEN_VARIABLE,
    capabilities: { vision: true, reasoning: defaultEffort && { profile: "openai-effort", efforts, defaultEffort } },
    generationConfig: { contextWindowSize: model.window, modalities: { image: true } },
  };
}

function userSettings(env: Environment): string {
  const folder = env.QWEN_HOME || "~/.qwen";
  return resolve(
    folder.replace(/^~(?=$|[/\\])/, () => homeOf(env)),
    "settings.json",
  );
}
