import { isAbsolute } from "node:path";
import { distance } from "fastest-levenshtein";
import { BridgeError } from "../contract/errors.ts";
import { ConfigError, readJsonc } from "./jsonc.ts";
import { type Environment, findPaths } from "./paths.ts";

export interface Settings {
  backend: "auto" | "sdk" | "cli";
  /** Where Cursor's CLI is, if not on PATH. */
  cliPath?: string;
  /** Whose tools work on the project, in OpenCode and pi. */
  tools: "host" | "cursor";
  /** With Cursor's own tools, also offer the host's tools that do the same. */
  exposeBuiltinTools: boolean;
  /** Run Cursor's own tools in its sandbox, or not at all. */
  sandbox: boolean;
  /** The model to use when a request names none. */
  model?: string;
  /** Use a model's dearer fast tier wherever it has one. */
  fast: boolean;
  /** Let the host compact when its own threshold is reached. */
  autoCompaction: boolean;
  http1: boolean;
  /** The HTTP server's bearer token, in place of the generated one. */
  token?: string;
  logLevel: "debug" | "info" | "warn" | "error";
}

/** Settings from one place. `source` names that place in errors. */
export interface SettingsLayer {
  source: string;
  values: object;
  /** The settings that this place may set, if not all. */
  keys?: (keyof Settings)[];
}

export const DEFAULT_SETTINGS: Settings = {
  backend: "auto",
  tools: "host",
  exposeBuiltinTools: false,
  sandbox: false,
  fast: false,
  autoCompaction: false,
  http1: false,
  logLevel: "info",
};

const ALLOWED: { [Key in keyof Settings]-?: Settings[Key][] | "text" } = {
  backend: ["auto", "sdk", "cli"],
  cliPath: "text",
  tools: ["host", "cursor"],
  exposeBuiltinTools: [true, false],
  sandbox: [true, false],
  model: "text",
  fast: [true, false],
  autoCompaction: [true, false],
  http1: [true, false],
  token: "text",
  logLevel: ["debug", "info", "warn", "error"],
};
const KEYS = Object.keys(ALLOWED) as (keyof Settings)[];
const SWITCHES: Record<string, boolean> = { true: true, 1: true, false: false, 0: false };
/** Words whose spelling says nothing of the value that they mean. */
const SYNONYMS = new Map<string, unknown>([
  ...["1", "y", "yes", "on", "enable", "enabled", "always"].map((word) => [word, true] as const),
  ...["0", "n", "no", "off", "disable", "disabled", "never", "none"].map((word) => [word, false] as const),
  ...["verbose", "trace", "all"].map((word) => [word, "debug"] as const),
]);

/** Later sources win: the settings file, the given layers, the environment. */
export function loadSettings(env: Environment, layers: SettingsLayer[] = []): Settings {
  const settings = { ...DEFAULT_SETTINGS };
  for (const { source, values, keys = KEYS } of [
    readFile(findPaths(env).settings),
    ...layers,
    ...readEnvironment(env),
  ]) {
    for (const [key, value] of Object.entries(values)) {
      if (value === undefined || key === "$schema") continue;
      check(source, key, value, keys);
      Object.assign(settings, { [key]: value });
    }
  }
  return settings;
}

function invalid(source: string, problem: string, remedy: string): BridgeError {
  return new BridgeError("invalid-settings", `${source}: ${problem}`, { remedy });
}

function check(source: string, name: string, value: unknown, keys: (keyof Settings)[]): void {
  const key = keys.find((candidate) => candidate === name);
  if (!key && Object.hasOwn(ALLOWED, name)) {
    throw invalid(source, `"${name}" cannot be set there`, "Move it to anycursor's own config.jsonc.");
  }
  if (!key) {
    // The nearest name could be `token`, which would hand a Cursor key to the HTTP server's clients.
    const remedy = /key$/i.test(name)
      ? "A key does not go in the settings. Remove it, then run `anycursor login` or set CURSOR_API_KEY."
      : `Did you mean "${nearest(name, keys)}"? The settings are ${keys.join(", ")}.`;
    throw invalid(source, `there is no setting ${JSON.stringify(name)}`, remedy);
  }
  // A relative path would let the folder that a host is started in choose the program.
  if (key === "cliPath" && typeof value === "string" && !isAbsolute(value) && !value.startsWith("~/")) {
    throw invalid(source, `"cliPath" cannot be ${JSON.stringify(value)}`, "Give an absolute path, or one from ~/.");
  }
  const allowed: unknown[] | "text" = ALLOWED[key];
  if (allowed === "text" ? typeof value === "string" && value.trim() : allowed.includes(value)) return;
  const shown = key === "token" ? "what it is now" : JSON.stringify(value);
  throw invalid(
    source,
    `"${key}" cannot be ${shown}`,
    allowed === "text" ? "Use text in quotes." : advise(value, allowed),
  );
}

function advise(value: unknown, allowed: unknown[]): string {
  const choices = `Use ${allowed.map((item) => JSON.stringify(item)).join(" or ")}.`;
  if (typeof value === "object" || value === "") return choices;
  const typed = JSON.stringify(value).replaceAll('"', "").toLowerCase();
  const synonym = SYNONYMS.get(typed);
  const meant = allowed.includes(synonym) ? synonym : nearest(typed, allowed);
  return `Did you mean ${JSON.stringify(meant)}? ${choices}`;
}

/** A choice that holds what was typed, or is held in it, goes first: `log` means `logLevel`, though `tools` is closer. */
function nearest<Choice>(typed: string, choices: Choice[]): Choice | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  const remoteness = (choice: Choice): number => {
    const [ours, theirs] = [plain(String(choice)), plain(typed)];
    const overlaps = ours.includes(theirs) || theirs.includes(ours);
    return distance(ours, theirs) / Math.max(ours.length, theirs.length) - Number(overlaps);
  };
  return choices.toSorted((a, b) => remoteness(a) - remoteness(b))[0];
}

function readFile(path: string): SettingsLayer {
  try {
    return { source: path, values: readJsonc(path).values };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new BridgeError("invalid-settings", error.message, { remedy: error.remedy });
  }
}

function readEnvironment(env: Environment): SettingsLayer[] {
  return KEYS.flatMap((key) => {
    const names = [key.replace(/[A-Z]/g, "_$&"), key].map((name) => `ANYCURSOR_${name.toUpperCase()}`);
    const source = names.find((name) => env[name]?.trim());
    const text = source && env[source]?.trim();
    if (!source || !text) return [];
    const value = typeof DEFAULT_SETTINGS[key] === "boolean" ? (SWITCHES[text.toLowerCase()] ?? text) : text;
    return [{ source, values: { [key]: value } }];
  });
}
