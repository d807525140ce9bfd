// Claude Code. An `env` block in the user's settings overrides the process's environment, and only `--settings`
// overrides that. So everything goes into one generated settings file, the token included.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { ModelInfo } from "../../models/select.ts";
import { COMMAND_SCRIPT } from "../../system/installation.ts";
import { ConfigError, parseJsonc } from "../../system/jsonc.ts";
import { type Environment, homeOf } from "../../system/paths.ts";
import { shellQuote } from "../../system/programs.ts";
import { optionValue, takeOption } from "../arguments.ts";
import {
  type BaseUrl,
  type HttpClient,
  type Invocation,
  type LaunchContext,
  type PrivateServer,
  proxyExceptions,
} from "../client.ts";
import { describeModel } from "../models.ts";
import { merged, readConfig, textAt, type Values, valueAt, valuesIfReadable } from "../user-config.ts";

const MILLION = 1_000_000;

/** These would choose another provider or model, or send us the user's own credentials. An empty value unsets one. */
const BLANKED = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_MODEL",
  "ANTHROPIC_CUSTOM_HEADERS",
  "ANTHROPIC_UNIX_SOCKET",
  "ANTHROPIC_CUSTOM_MODEL_OPTION",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "CLAUDE_CODE_SUBAGENT_MODEL",
  "CLAUDE_CODE_ENABLE_GATEWAY_MODEL_DISCOVERY",
  ...["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "GATEWAY"].map((name) => `CLAUDE_CODE_USE_${name}`),
];

export const claude: HttpClient = {
  kind: "http",
  id: "claude",
  name: "Claude Code",
  installCommand: "npm install -g @anthropic-ai/claude-code",
  prepare,
  baseUrl,
};

function prepare(context: LaunchContext, server: PrivateServer): Invocation {
  const { env, cwd, models, model } = context;
  // Claude Code takes only one `--settings`, so the user's goes into ours.
  const { values: given, rest: args } = takeOption(context.args, "--settings");
  const extra = given.map((value) => readGivenSettings(value, cwd)).at(-1) ?? {};
  const files = settingsFiles(env, cwd, optionValue(args, "--setting-sources"));
  const own = [...files.map((path) => valuesIfReadable(path) ?? {}), extra].reduce(merged, {});
  const settings = merged(extra, {
    model: pickerId(model),
    env: variables(context, server, own),
    apiKeyHelper: "",
    modelPicker: {
      replaceBuiltInOptions: true,
      options: models.map((each) => ({ model: pickerId(each), label: each.name, description: describeModel(each) })),
    },
    modelSettings: modelSettings(context),
    // Auto mode's safety check runs on Anthropic's servers. Without it, the first command opens a long dialog.
    disableAutoMode: "disable",
    statusLine: statusLine(own),
  });
  return {
    args: ["--settings", context.writeJson("settings.json", settings), ...args],
    env: Object.fromEntries(
      [...BLANKED, "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"].map((name) => [name, undefined]),
    ),
    pickFile: { path: userSettings(env), modelKey: ["model"], otherKeys: [["effortLevel"], ["modelSettings"]] },
  };
}

function variables({ models, model, env }: LaunchContext, { url, token }: PrivateServer, own: Values): Values {
  const inSettings = Object.entries(Object(own.env)).map(([name, value]) => [name, String(value)]);
  const theirs: Environment = { ...env, ...Object.fromEntries(inSettings) };
  const newest = (family: string): string => pickerId(newestOf(models, family) ?? model);
  return {
    ...Object.fromEntries(BLANKED.map((name) => [name, ""])),
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_AUTH_TOKEN: token,
    ANTHROPIC_DEFAULT_MODEL: pickerId(model),
    // Subagents, skills and helper requests name a model by its family.
    ANTHROPIC_DEFAULT_FABLE_MODEL: newest("fable"),
    ANTHROPIC_DEFAULT_OPUS_MODEL: newest("opus"),
    ANTHROPIC_DEFAULT_SONNET_MODEL: newest("sonnet"),
    ANTHROPIC_DEFAULT_HAIKU_MODEL: newest("haiku"),
    ANTHROPIC_SMALL_FAST_MODEL: newest("haiku"),
    CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(model.window),
    // These headers tell a side request from the conversation's next step.
    CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
    // Each suggestion is a further paid request, so it is off unless the user has asked for it.
    CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: theirs.CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION ?? "false",
    ...proxyExceptions(theirs),
  };
}

/**
 * Claude Code assumes one window for all the models that it does not know, and Anthropic's for those that it does. A
 * setting for each model lowers that. All forms of a Claude model share one such setting, so there the form that the
 * launch starts on decides, or else the smallest window.
 */
function modelSettings({ models, model: start }: LaunchContext): Values {
  const keyOf = ({ id }: ModelInfo): string => (id.startsWith("claude-") ? id.replace(/[@:].*/, "") : id);
  const lastWins = [...models.toSorted((a, b) => b.window - a.window), start];
  return Object.fromEntries(
    lastWins.map((model) => {
      const maxEffortLevel = model.levels.findLast((level) => level !== "off" && level !== "minimal");
      return [keyOf(model), { autoCompactWindow: model.window, maxEffortLevel }];
    }),
  );
}

/** The suffix makes Claude Code assume a window of a million tokens. It does not send it. */
function pickerId({ id, window }: ModelInfo): string {
  return window >= MILLION ? `${id}[1m]` : id;
}

function newestOf(models: ModelInfo[], family: string): ModelInfo | undefined {
  const members = models.filter(({ id }) => id.startsWith(`claude-${family}-`) && !/[@:]/.test(id));
  return members.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true })).at(-1);
}

/** Claude Code prices an unknown model as one of its own, so our line shows the true cost, below the user's own line. */
function statusLine(own: Values): Values {
  const ours = `${shellQuote(process.execPath)} ${shellQuote(COMMAND_SCRIPT)} status --line`;
  const theirs = textAt(own, "statusLine", "command");
  if (!theirs || /\banycursor status --line/.test(theirs)) return { type: "command", command: theirs ?? ours };
  const command = [
    "input=$(cat)",
    `theirs=$(printf '%s\\n' "$input" | (eval ${shellQuote(theirs)}))`,
    `[ -z "$theirs" ] || printf '%s\\n' "$theirs"`,
    `printf '%s\\n' "$input" | ${ours}`,
  ].join("; ");
  return { ...Object(valueAt(own, "statusLine")), command };
}

function readGivenSettings(value: string, cwd: string): Values {
  if (value.trimStart().startsWith("{")) return parseJsonc({ path: "--settings" }, value).values;
  const path = resolve(cwd, value);
  if (existsSync(path)) return readConfig(path).values;
  throw new ConfigError(path, "there is no such file", "Give --settings a file or a JSON object.");
}

function userSettings(env: Environment): string {
  return join(env.CLAUDE_CONFIG_DIR || join(homeOf(env), ".claude"), "settings.json");
}

/** Later files override earlier ones. */
function settingsFiles(env: Environment, cwd: string, sources = "user,project,local"): string[] {
  const files = {
    user: userSettings(env),
    project: join(cwd, ".claude", "settings.json"),
    local: join(cwd, ".claude", "settings.local.json"),
  };
  return Object.entries(files).flatMap(([source, path]) => (sources.includes(source) ? path : []));
}

function baseUrl(env: Environment, cwd: string): BaseUrl | undefined {
  for (const source of settingsFiles(env, cwd).reverse()) {
    const url = textAt(valuesIfReadable(source), "env", "ANTHROPIC_BASE_URL");
    if (url) return { source, url };
  }
  return env.ANTHROPIC_BASE_URL ? { source: "ANTHROPIC_BASE_URL", url: env.ANTHROPIC_BASE_URL } : undefined;
}
