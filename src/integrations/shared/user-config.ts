// Reads and edits the clients' own config files, which are JSON with comments or TOML.
import { isDeepStrictEqual } from "node:util";
import { findNodeAtLocation } from "jsonc-parser";
import { parse as parseToml, stringify as toToml, TomlError } from "smol-toml";
import { isObject } from "../../system/files.ts";
import { ConfigError, type Jsonc, parseJsonc, readBytes, readJsonc } from "../../system/jsonc.ts";
import { appendMember, lineEndOf, removeMember, replaceNode } from "../../system/jsonc-splice.ts";

export type Values = Record<string, unknown>;

export interface UserConfig {
  path: string;
  text: string;
  values: Values;
}

const isToml = (path: string): boolean => path.endsWith(".toml");

/** A missing file reads as an empty one. One that cannot be read is a thrown `ConfigError`. */
export function readConfig(path: string): UserConfig {
  const { text, values } = isToml(path) ? parseConfig(path, readBytes(path)?.toString() ?? "") : readJsonc(path);
  return { path, text, values: structuredClone(values) };
}

/** For a file that the client reads too: if it is broken, the client's own message is the better one. */
export function valuesIfReadable(path: string): Values | undefined {
  try {
    return readConfig(path).values;
  } catch (error) {
    if (error instanceof ConfigError) return undefined;
    throw error;
  }
}

export function valueAt(values: unknown, ...key: string[]): unknown {
  return key.reduce((value, name) => (isObject(value) ? value[name] : undefined), values);
}

export function textAt(values: unknown, ...key: string[]): string | undefined {
  const value = valueAt(values, ...key);
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Objects are merged key by key. Any other value of `over` replaces what is under it. */
export function merged(under: Values, over: Values): Values {
  const entries = Object.entries(over).map(([name, value]) => {
    const earlier = under[name];
    return [name, isObject(earlier) && isObject(value) ? merged(earlier, value) : value];
  });
  return { ...under, ...Object.fromEntries(entries) };
}

/** Sets one key, or removes it for `undefined`, and leaves the rest of the text as it is. */
export function withValue(config: UserConfig, key: string[], value: unknown): UserConfig {
  const { path, text } = config;
  const edited = parseConfig(
    path,
    isToml(path) ? editToml(text, key, value) : editJson(parseJsonc(config, text), key, value),
  );
  // Parsing the result again keeps a slip in the editing from reaching the user's file.
  const isRight =
    isDeepStrictEqual(valueAt(edited.values, ...key), value) &&
    isDeepStrictEqual(omitting(edited.values, key), omitting(config.values, key));
  if (!isRight) throw new ConfigError(path, `"${key.join(".")}" cannot be edited safely`, "Edit it by hand.");
  return edited;
}

function parseConfig(path: string, text: string): UserConfig {
  try {
    const values = isToml(path) ? parseToml(text.replace(/^\uFEFF/, "")) : parseJsonc({ path }, text).values;
    return { path, text, values: structuredClone(values) };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The parser's own message quotes the file, which may hold keys.
    throw new ConfigError(path, `the TOML is not valid at line ${error.line}`, "Correct the file.");
  }
}

/** The values without this key, and without the objects that held nothing else. */
function omitting(values: Values, [name = "", ...deeper]: string[]): Values {
  const { [name]: inner, ...others } = values;
  const rest = deeper.length > 0 && isObject(inner) ? omitting(inner, deeper) : {};
  return Object.keys(rest).length > 0 ? { ...others, [name]: rest } : others;
}

function editJson(file: Jsonc, key: string[], value: unknown): string {
  const [name = "", parentKey] = [key.at(-1), key.slice(0, -1)];
  if (!file.root) return value === undefined ? file.text : editJson(parseJsonc(file, `${file.text}{}\n`), key, value);
  const node = findNodeAtLocation(file.root, key);
  const parent = findNodeAtLocation(file.root, parentKey);
  if (value === undefined) {
    if (!node?.parent) return file.text;
    const isOnlyMember = parentKey.length > 0 && parent?.children?.length === 1;
    return isOnlyMember ? editJson(file, parentKey, undefined) : removeMember(file, node.parent);
  }
  if (node) return replaceNode(file, node, JSON.stringify(value));
  if (parent?.type !== "object") return editJson(file, parentKey, { [name]: value });
  return appendMember(file, parent, `${JSON.stringify(name)}: ${JSON.stringify(value)}`);
}

/** Only for a top-level key with its value on one line, which is how Codex writes a pick. */
function editToml(text: string, [name = ""]: string[], value: unknown): string {
  if (text.startsWith("\uFEFF")) return `\uFEFF${editToml(text.slice(1), [name], value)}`;
  const line = new RegExp(
    `^([ \\t]*["']?${name}["']?[ \\t]*=[ \\t]*)("[^"\\r\\n]*"|'[^'\\r\\n]*'|[^\\s#]+)(.*(?:\\r?\\n)?)`,
    "m",
  );
  const tablesStart = text.search(/^[ \t]*\[+[ \t]*[A-Za-z_].*\][ \t]*(#.*)?$/m);
  const [top, tables] = tablesStart < 0 ? [text, ""] : [text.slice(0, tablesStart), text.slice(tablesStart)];
  if (value === undefined) return top.replace(line, "") + tables;
  const assignment = toToml({ [name]: value }).trim();
  if (!line.test(top)) return assignment + lineEndOf(text) + text;
  const written = assignment.slice(assignment.indexOf("=") + 1).trim();
  return top.replace(line, (_, before: string, __, after: string) => before + written + after) + tables;
}
