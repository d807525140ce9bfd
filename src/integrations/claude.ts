// Claude Code. An `env` block in the user's settings overrides the process's environment, and only `--settings`
// overrides that. So everything goes into one generated settings file.
// The commands that Claude Code runs get the user's own variables back.
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Header } from "../hosts/http/clients.ts";
import type { ModelInfo } from "../models/select.ts";
import { attempt, isObject, parseJson } from "../system/files.ts";
import { COMMAND_SCRIPT } from "../system/installation.ts";
import { ConfigError, parseJsonc } from "../system/jsonc.ts";
import { carryOwnVariables, restoringScript } from "../system/own-variables.ts";
import { type Environment, homeOf } from "../system/paths.ts";
import { shellQuote } from "../system/programs.ts";
import { optionValue, takeOption } from "./shared/arguments.ts";
import { claudeId, claudeModelVariables, claudeSubstitute } from "./claude-models.ts";
import type { HttpIntegration } from "./shared/integration.ts";
import {
  type BaseUrl,
  type LaunchCommand,
  type LaunchContext,
  type PickFile,
  type PrivateServer,
  proxyExceptions,
  tokenCommand,
} from "./shared/launch.ts";
import { describeModel } from "./shared/model-choice.ts";
import { merged, readConfig, textAt, type Values, valueAt, valuesIfReadable } from "./shared/user-config.ts";

const PROVIDERS = ["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "GATEWAY"];

/** These would choose another provider or model, or send us the user's own credentials. An empty value unsets one. */
const BLANKED = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_MODEL",
  "ANTHROPIC_CUSTOM_HEADERS",
  "ANTHROPIC_UNIX_SOCKET",
  "ANTHROPIC_CUSTOM_MODEL_OPTION",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "CLAUDE_CODE_ENABLE_GATEWAY_MODEL_DISCOVERY",
  ...PROVIDERS.map((name) => `CLAUDE_CODE_USE_${name}`),
];

/**
 * Ends the script that Claude Code starts each command through. Hooks, the status line and MCP servers are told the
 * project's folder, and are meant for sh. A command of the Bash tool is meant for the shell that `SHELL` then names.
 */
const RUN_COMMAND = `case $1 in *shell-snapshots*) ;; *) [ -z "$CLAUDE_PROJECT_DIR" ] || exec /bin/sh -c "$1" ;; esac
case $SHELL in *bash* | *zsh*) exec "$SHELL" -c "$1" ;; esac
exec /bin/sh -c "$1"
`;

/** The classes of request that are no part of the conversation. */
const SIDE_CLASSES = ["auxiliary", "compaction"];

export const claude: HttpIntegration = {
  kind: "http",
  id: "claude",
  name: "Claude Code",
  installCommand: "npm install -g @anthropic-ai/claude-code",
  prepare,
  baseUrl,
  requests: {
    // Other programs borrow Claude Code's user agent, but not its session header.
    recognise: (header) => header("x-claude-code-session-id"),
    session: (header) => header("x-claude-code-session-id"),
    thread: threadOf,
    purpose: (header) =>
      SIDE_CLASSES.includes(header("x-claude-code-request-class") ?? "") ? "side-request" : undefined,
    subagent: (header) => header("x-claude-code-agent-id"),
    statesShellFolder: true,
  },
};

/** Without its class, a side question would pass for the conversation's next step. A side question has its parent's thread. */
function threadOf(header: Header): string | undefined {
  const [session, requestClass] = [header("x-claude-code-session-id"), header("x-claude-code-request-class")];
  const agent = header("x-claude-code-agent-id");
  if (!session || !requestClass) return undefined;
  if (agent) return `${session}:${agent}`;
  return ["main", ...SIDE_CLASSES].includes(requestClass) ? session : undefined;
}

function prepare(context: LaunchContext, server: PrivateServer): LaunchCommand {
  const { env, cwd, models, model } = context;
  // Claude Code takes only one `--settings`, so the user's goes into ours.
  const { values: given, rest: args } = takeOption(context.args, "--settings");
  const extra = given.map((value) => readGivenSettings(value, cwd)).at(-1) ?? {};
  const files = settingsFiles(env, cwd, optionValue(args, "--setting-sources"));
  const own = [...files.map((path) => valuesIfReadable(path) ?? {}), extra].reduce(merged, {});
  const inSettings = Object.entries(Object(own.env)).map(([name, value]) => [name, String(value)]);
  const ownEnv: Environment = { ...env, ...Object.fromEntries(inSettings) };
  const ours = withRestoring(variables(context, server, ownEnv), context, own, ownEnv);
  const { pickFile, hook } = watchPicks(context);
  const settings = merged(extra, {
    model: claudeId(model),
    env: ours,
    apiKeyHelper: tokenCommand(context, server).map(quoteForHelper).join(" "),
    modelPicker: {
      replaceBuiltInOptions: true,
      options: models.map((each) => ({ model: claudeId(each), label: each.name, description: describeModel(each) })),
    },
    modelSettings: modelSettings(context),
    // Auto mode's safety check runs on Anthropic's servers. Without it, the first command opens a long dialog.
    disableAutoMode: "disable",
    statusLine: statusLine(own),
    hooks: { PreModelSwitch: [valueAt(extra, "hooks", "PreModelSwitch") ?? [], { hooks: [hook] }].flat() },
  });
  return {
    args: ["--settings", context.write("settings.json", settings), ...args],
    env: {
      ...Object.fromEntries([...BLANKED, "ANTHROPIC_BASE_URL"].map((name) => [name, undefined])),
      ...proxyExceptions(env),
      ...carryOwnVariables(Object.keys(ours), forCommands(ownEnv)),
    },
    pickFiles: [pickFile],
    substitute: (lacking) => claudeSubstitute(lacking, context, ownEnv),
  };
}

/** With this switch on, Claude Code withholds credentials from its commands, and so must we. */
function forCommands(own: Environment): Environment {
  if (!/^(1|true|yes|on)$/i.test(own.CLAUDE_CODE_SUBPROCESS_ENV_SCRUB ?? "")) return own;
  return Object.fromEntries(Object.entries(own).filter(([name]) => !/_(KEY|TOKEN|HEADERS)$/.test(name)));
}

/** Windows runs the command that prints the token in `cmd`, which knows no single quotes. */
function quoteForHelper(word: string): string {
  if (process.platform !== "win32") return shellQuote(word);
  return word.includes("\\") ? `"${word}"` : word;
}

function variables(context: LaunchContext, { url }: PrivateServer, own: Environment): Record<string, string> {
  const { model, find } = context;
  const smallModel = find(own.ANTHROPIC_SMALL_FAST_MODEL);
  return {
    ...Object.fromEntries(BLANKED.map((name) => [name, ""])),
    ANTHROPIC_BASE_URL: url,
    // Under another spelling, the picker's Default row counts as a switch of model, and so can be recognised as a pick.
    ANTHROPIC_DEFAULT_MODEL: `cursor/${claudeId(model)}`,
    ANTHROPIC_SMALL_FAST_MODEL: smallModel ? claudeId(smallModel) : "",
    ...claudeModelVariables(context, own),
    // Each suggestion is a further request, so it is off unless the user has asked for it.
    CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: own.CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION ?? "false",
    ...proxyExceptions(own),
  };
}

/** Adds the variables that make Claude Code run a script of ours before each command, to put the user's own values back. */
function withRestoring(
  ours: Record<string, string>,
  { write }: LaunchContext,
  ownSettings: Values,
  own: Environment,
): Record<string, string> {
  const script = write("own-variables.sh", "#!/bin/sh\n");
  // A prefix reaches hooks and MCP servers too. But it must be a program that no sandbox hides, or every command fails.
  const canPrefix =
    isUsableAsPrefix(script) &&
    !own.CLAUDE_CODE_SHELL_PREFIX &&
    !valueAt(ownSettings, "sandbox", "filesystem", "denyRead");
  const name = canPrefix ? "CLAUDE_CODE_SHELL_PREFIX" : "CLAUDE_ENV_FILE";
  const all = { ...ours, [name]: script };
  const ending = canPrefix ? RUN_COMMAND : '[ ! -f "${CLAUDE_ENV_FILE-}" ] || . "$CLAUDE_ENV_FILE"\n';
  write("own-variables.sh", `#!/bin/sh\n${restoringScript(all)}${ending}`);
  return all;
}

/** Claude Code takes a dash after a space for the start of the prefix's arguments. A mount can forbid programs. */
function isUsableAsPrefix(script: string): boolean {
  if (process.platform === "win32" || script.includes(" -")) return false;
  try {
    accessSync(script, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/**
 * Plain Claude Code can save `opus` or a Claude model's id too, or no model at all. So a hook notes what this launch's
 * session asks for, and only that value counts as a pick.
 */
function watchPicks({ env, models, model, write }: LaunchContext): { pickFile: PickFile; hook: Values } {
  const note = write("model.json", { requested_model: claudeId(model) });
  function isPick(now: Values, before: Values): boolean {
    const noted = parseJson(attempt(() => readFileSync(note, "utf8")) ?? "");
    return now.model !== before.model && isObject(noted) && noted.requested_model === (now.model ?? null);
  }
  const modelIds = models.flatMap((each) => (/^claude-[^@:]*$/.test(each.id) ? [] : [each.id, claudeId(each)]));
  return {
    pickFile: { path: userSettings(env), keys: [["model"], ["effortLevel"], ["modelSettings"]], modelIds, isPick },
    hook: { type: "command", command: `cat > ${shellQuote(note)} || true` },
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
