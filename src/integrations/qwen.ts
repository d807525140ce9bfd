// Qwen Code. Only its system settings override the providers in the user's own, so a generated file takes their place.
import { dirname, join, resolve } from "node:path";
import type { ModelInfo } from "../models/select.ts";
import { carryOwnVariables, restoringScript } from "../system/own-variables.ts";
import { type Environment, homeOf } from "../system/paths.ts";
import type { HttpIntegration } from "./shared/integration.ts";
import {
  type LaunchCommand,
  type LaunchContext,
  type PickFile,
  type PrivateServer,
  proxyExceptions,
} from "./shared/launch.ts";
import { describeModel } from "./shared/model-choice.ts";
import { merged, readConfig, textAt, type Values, valueAt, valuesIfReadable } from "./shared/user-config.ts";

const SYSTEM_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/QwenCode",
  win32: "C:\\ProgramData\\qwen-code",
};

/** Qwen Code insists on a variable for a provider's key, and its commands inherit that. So the token goes in a header. */
const KEY_VARIABLE = "ANYCURSOR_LAUNCH_KEY";
/** Each of these names a helper's model. Left empty, it means the conversation's. */
const HELPER_KEYS = ["fastModel", "advisorModel", "visionModel", "compactionModel"];
const SUGGESTIONS = ["ui", "enableFollowupSuggestions"];

export const qwen: HttpIntegration = {
  kind: "http",
  id: "qwen",
  name: "Qwen Code",
  installCommand: "npm install -g @qwen-code/qwen-code",
  prepare,

  baseUrl(env) {
    if (env.OPENAI_BASE_URL) return { source: "OPENAI_BASE_URL", url: env.OPENAI_BASE_URL };
    const source = userSettings(env);
    const settings = valuesIfReadable(source);
    const url = textAt(settings, "model", "baseUrl") ?? textAt(settings, "security", "auth", "baseUrl");
    return url ? { source, url } : undefined;
  },

  requests: { recognise: (header) => header("user-agent")?.startsWith("QwenCode/"), retriesByStatus: true },
};

function prepare(context: LaunchContext, { url, token }: PrivateServer): LaunchCommand {
  const { args, env, cwd, models, model, find, write } = context;
  const system =
    env.QWEN_CODE_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDERS[process.platform] ?? "/etc/qwen-code", "settings.json");
  const baseUrl = `${url}/v1`;
  // A pick is saved in the project's settings if those list providers, or on request.
  const ownFiles = [...new Set([userSettings(env), join(cwd, ".qwen", "settings.json")])];
  const own = valuesIfReadable(userSettings(env));
  const helpers = HELPER_KEYS.map((key) => [key, find(textAt(own, key)?.replace(/^openai:/, ""))?.id ?? ""]);
  // What an administrator has put in the real system settings still applies.
  const settings = merged(readConfig(system).values, {
    security: { auth: { selectedType: "openai" } },
    model: { name: model.id, baseUrl },
    ...Object.fromEntries(helpers),
    // Each suggestion is a further request, so it is off unless the user has asked for it.
    ui: { enableFollowupSuggestions: valueAt(own, ...SUGGESTIONS) === true },
  });
  const modelProviders = { openai: models.map((each) => toEntry(each, baseUrl, token)) };
  const ours = {
    QWEN_CODE_SYSTEM_SETTINGS_PATH: write("settings.json", { ...settings, modelProviders }),
    // Unless it is named, Qwen Code looks for this file beside the one above.
    QWEN_CODE_SYSTEM_DEFAULTS_PATH: env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json"),
    [KEY_VARIABLE]: "unused",
    ...proxyExceptions(env),
    // Qwen Code runs each command in bash, which first reads this file.
    BASH_ENV: write("own-variables.sh", ""),
  };
  const restoring = `${restoringScript(ours)}[ ! -f "\${BASH_ENV-}" ] || . "$BASH_ENV"`;
  // Qwen Code gives these variables to its commands and hooks. A bash script that starts Qwen Code must keep ours.
  write("own-variables.sh", `if [ -n "\${QWEN_CODE-}\${QWEN_PROJECT_DIR-}" ]; then\n${restoring}\nfi\n`);
  return {
    args,
    env: { ...ours, ...carryOwnVariables(Object.keys(ours), env), QWEN_CODE: undefined, QWEN_PROJECT_DIR: undefined },
    pickFiles: ownFiles.map((path) => toPickFile(path, baseUrl, context, ownFiles)),
  };
}

function toPickFile(path: string, baseUrl: string, { models }: LaunchContext, ownFiles: string[]): PickFile {
  // The user's own providers can have models of the same names. The picker saves our address along with such a one.
  const providers = JSON.stringify(ownFiles.map((file) => valuesIfReadable(file)?.modelProviders));
  const modelIds = models.map(({ id }) => id).filter((id) => !providers.includes(JSON.stringify(id)));
  const isHelperPick = (key: string, now: Values, before: Values): boolean =>
    now[key] !== before[key] && modelIds.includes(textAt(now, key)?.replace(/^openai:|\0.*/g, "") ?? "");
  return {
    path,
    keys: [
      ["model", "name"],
      ["model", "baseUrl"],
      ["model", "reasoningEffort"],
      ["security", "auth", "selectedType"],
      ...HELPER_KEYS.map((key) => [key]),
    ],
    modelIds,
    isPick: (now, before) =>
      textAt(now, "model", "baseUrl") === baseUrl || HELPER_KEYS.some((key) => isHelperPick(key, now, before)),
  };
}

function toEntry(model: ModelInfo, baseUrl: string, token: string): object {
  const efforts = model.levels.filter((level) => level !== "off" && level !== "minimal");
  const defaultEffort = efforts.find((level) => level === model.defaultLevel) ?? efforts[0];
  return {
    id: model.id,
    name: model.name,
    description: describeModel(model),
    baseUrl,
    envKey: KEY_VARIABLE,
    capabilities: { vision: true, reasoning: defaultEffort && { profile: "openai-effort", efforts, defaultEffort } },
    generationConfig: {
      contextWindowSize: model.window,
      modalities: { image: true, pdf: true },
      customHeaders: { "x-api-key": token },
    },
  };
}

function userSettings(env: Environment): string {
  const folder = env.QWEN_HOME || "~/.qwen";
  return resolve(
    folder.replace(/^~(?=$|[/\\])/, () => homeOf(env)),
    "settings.json",
  );
}
