// Tells what the entries of a plugin list refer to.
import { basename, dirname, isAbsolute, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt } from "../system/files.ts";
import type { Jsonc } from "../system/jsonc.ts";
import { itemsOf } from "../system/jsonc-list.ts";
import type { Environment } from "../system/paths.ts";
import { type ListEntry, packageAt } from "./plugin-list.ts";
import { PLUGINS } from "./opencode-files.ts";

export interface Entry extends ListEntry {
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

function identify(spec: string, base: string): Pick<Entry, "name" | "folder"> {
  const path = pathIn(spec, base)?.replace(PLUGIN_FILE, "");
  if (path === undefined)
    return { name: /^(?:@[\w.-]+\/)?[\w.-]+(?=@|$)/.exec(spec)?.[0] ?? basename(spec.replace(/[?#].*/s, "")) };
  return packageAt(path);
}

function pathIn(spec: string, base: string): string | undefined {
  if (spec.startsWith("file://")) return attempt(() => fileURLToPath(spec));
  return spec.startsWith(".") || isAbsolute(spec) ? resolve(base, spec) : undefined;
}
