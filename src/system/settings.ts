import { readFileSync } from "node:fs";
import { closest } from "fastest-levenshtein";
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { BridgeError, messageOf } from "../core/errors.ts";
import { errorCode } from "./files.ts";
import { type Environment, findPaths } from "./paths.ts";

export interface Settings {
  backend: "auto" | "sdk";
  tools: "host";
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
}

export const DEFAULT_SETTINGS: Settings = {
  backend: "auto",
  tools: "host",
  fast: false,
  autoCompaction: false,
  http1: false,
  logLevel: "info",
};

const ALLOWED: { [Key in keyof Settings]-?: Settings[Key][] | "text" } = {
  backend: ["auto", "sdk"],
  tools: ["host"],
  model: "text",
  fast: [true, false],
  autoCompaction: [true, false],
  http1: [true, false],
  token: "text",
  logLevel: ["debug", "info", "warn", "error"],
};
const KEYS = Object.keys(ALLOWED) as (keyof Settings)[];
const SWITCHES: Record<string, boolean> = { true: true, 1: true, false: false, 0: false };

/** Later sources win: the settings file, the given layers, the environment. */
export function loadSettings(env: Environment, layers: SettingsLayer[] = []): Settings {
  const settings = { ...DEFAULT_SETTINGS };
  for (const { source, values } of [readFile(findPaths(env).settings), ...layers, ...readEnvironment(env)]) {
    for (const [key, value] of Object.entries(values)) {
      if (value === undefined || key === "$schema") continue;
      check(source, key, value);
      Object.assign(settings, { [key]: value });
    }
  }
  return settings;
}

function invalid(source: string, problem: string, remedy: string): BridgeError {
  return new BridgeError("invalid-settings", `${source}: ${problem}`, { remedy });
}

function check(source: string, name: string, value: unknown): void {
  const key = KEYS.find((candidate) => candidate === name);
  if (!key) {
    const remedy = `Did you mean "${closest(name, KEYS)}"? The settings are ${KEYS.join(", ")}.`;
    throw invalid(source, `there is no setting ${JSON.stringify(name)}`, remedy);
  }
  const allowed: unknown[] | "text" = ALLOWED[key];
  if (allowed === "text" ? typeof value === "string" && value.trim() : allowed.includes(value)) return;
  const choices = allowed === "text" ? "text in quotes" : allowed.map((item) => JSON.stringify(item)).join(" or ");
  const shown = key === "token" ? "what it is now" : JSON.stringify(value);
  throw invalid(source, `"${key}" cannot be ${shown}`, `Use ${choices}.`);
}

function readFile(path: string): SettingsLayer {
  const text = readText(path);
  const errors: ParseError[] = [];
  const parsed: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const lines = text.slice(0, error.offset).split(/\r\n?|\n/);
    const problem = printParseErrorCode(error.error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase();
    const place = `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
    throw invalid(path, `${problem} at ${place}`, "Correct the file, which is JSON with comments in UTF-8.");
  }
  const values = parsed === undefined ? {} : parsed;
  if (typeof values === "object" && values !== null && !Array.isArray(values)) return { source: path, values };
  throw invalid(path, "the file does not hold an object", 'Write it like { "model": "composer-2.5" }.');
}

function readText(path: string): string {
  try {
    // Unlike Buffer's own decoding, TextDecoder drops a byte order mark.
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return "";
    throw invalid(path, messageOf(error), "Make the file readable, or remove it.");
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
