// What the hosts' lists of plugins or packages have in common.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { attempt } from "../system/files.ts";
import type { Jsonc, JsoncFile } from "../system/jsonc.ts";
import { removeItem } from "../system/jsonc-list.ts";
import type { Environment } from "../system/paths.ts";
import type { Change } from "./wiring.ts";

export interface ListEntry {
  index: number;
  /** The package's name where it can be told, else the file's. It holds no part of a URL that may be secret. */
  name: string;
  /** Where the package is, if it exists. */
  folder?: string;
}

export function packageAt(path: string): Omit<ListEntry, "index"> {
  const name: unknown = attempt(() => JSON.parse(readFileSync(join(path, "package.json"), "utf8")).name);
  if (typeof name === "string") return { name, folder: realpathSync(path) };
  return { name: basename(path), folder: existsSync(path) && !path.endsWith(".tgz") ? realpathSync(path) : undefined };
}

/** Any copy of anycursor, or what is left of one: a package, a tarball, or a folder that has gone. */
export function isOurs({ name, folder }: ListEntry): boolean {
  return name === "anycursor" || (!folder && /^anycursor-(?:v?\d|main$)/.test(name));
}

export function loads(entry: ListEntry, installation: string): boolean {
  // Only the native form settles the case of a name, which macOS and Windows ignore.
  return entry.folder !== undefined && realpathSync.native(entry.folder) === realpathSync.native(installation);
}

export function without(file: Jsonc, key: string, entries: ListEntry[]): Jsonc {
  return entries.reduceRight((rest, { index }) => removeItem(rest, key, index), file);
}

export function changed(before: JsoncFile, key: string, after: Jsonc): Change[] {
  return after.text === before.text ? [] : [{ before, after, key }];
}

export function isOnPath(command: string, env: Environment): boolean {
  const folders = (env.PATH ?? "").split(delimiter);
  return folders.some((folder) => ["", ".exe", ".cmd"].some((ending) => existsSync(join(folder, command + ending))));
}
