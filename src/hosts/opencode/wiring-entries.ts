// Tells what the entries of a plugin list refer to.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt } from "../../system/files.ts";
import type { Jsonc } from "../../system/jsonc.ts";
import { itemsOf } from "../../system/jsonc-list.ts";
import type { Environment } from "../../system/paths.ts";
import { PLUGINS } from "./wiring-files.ts";

export interface Entry {
  index: number;
  /** The package's name where it can be told, else the file's. It holds no part of a URL that may be secret. */
  name: string;
  /** The package's folder, if the entry is a path that exists. */
  folder?: string;
  hasOptions: boolean;
}

const PLUGIN_FILE = /[\\/]dist[\\/]hosts[\\/]opencode[\\/]plugin\.js$/;

export function entriesOf(file: Jsonc, env: Environment): Entry[] {
  return itemsOf(file, PLUGINS).flatMap((item, index) => {
    const written: unknown = Array.isArray(item) ? item[0] : item;
    if (typeof written !== "string") return [];
    const spec = written.replace(/\{env:([^}]+)\}/g, (_, name: string) => env[name] ?? "");
    return { index, hasOptions: Array.isArray(item), ...identify(spec, dirname(file.path)) };
  });
}

/** Any copy of anycursor, or what is left of one: a package, a tarball, or a folder that has gone. */
export function isOurs({ name, folder }: Entry): boolean {
  return name === "anycursor" || (!folder && /^anycursor-(?:v?\d|main$)/.test(name));
}

export function loads(entry: Entry, installation: string): boolean {
  return entry.folder === realpathSync(installation);
}

function identify(spec: string, base: string): Pick<Entry, "name" | "folder"> {
  const path = pathIn(spec, base)?.replace(PLUGIN_FILE, "");
  if (path === undefined)
    return { name: /^(?:@[\w.-]+\/)?[\w.-]+(?=@|$)/.exec(spec)?.[0] ?? basename(spec.replace(/[?#].*/s, "")) };
  const name: unknown = attempt(() => JSON.parse(readFileSync(join(path, "package.json"), "utf8")).name);
  if (typeof name === "string") return { name, folder: realpathSync(path) };
  return { name: basename(path), folder: existsSync(path) && !path.endsWith(".tgz") ? realpathSync(path) : undefined };
}

function pathIn(spec: string, base: string): string | undefined {
  if (spec.startsWith("file://")) return attempt(() => fileURLToPath(spec));
  return spec.startsWith(".") || isAbsolute(spec) ? resolve(base, spec) : undefined;
}
