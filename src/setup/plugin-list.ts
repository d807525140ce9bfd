// What the hosts' lists of plugins or packages have in common.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { attempt } from "../system/files.ts";
import type { Jsonc, JsoncFile } from "../system/jsonc.ts";
import { removeItem } from "../system/jsonc-list.ts";
import type { Environment } from "../system/paths.ts";
import { PROVIDER_ID } from "../hosts/provider.ts";
import type { Change, Finding } from "./host.ts";

export interface ListEntry {
  index: number;
  /** The package's name where it can be told, else the file's. It holds no part of a URL that may be secret. */
  name: string;
  /** Where the package is, if it exists. */
  folder?: string;
}

interface RivalSearch {
  path: string;
  installation: string;
  isProjects: boolean;
  noun: "plugin" | "package";
  howToRemove: string;
}

export const MAY_CLAIM_OUR_ID = `may also claim the provider id "${PROVIDER_ID}"`;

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

/** Which provider a package adds shows only when it runs, so this goes by its name. Those for Cursor's rule files add none. */
export function soundsLikeRival(name: string): boolean {
  // open-cursor's provider is `cursor-acp`.
  return /(?<![a-z])cursor/i.test(name) && !/open-cursor|cursor-acp|rules/i.test(name);
}

/** In a host's main list, another copy of anycursor is `setup`'s to replace. So it counts only in a project's. */
export function rivalsAmong(entries: ListEntry[], list: RivalSearch): Finding[] {
  return entries.flatMap((entry) => {
    const isRival = isOurs(entry) ? list.isProjects && !loads(entry, list.installation) : soundsLikeRival(entry.name);
    const rival = isOurs(entry) ? "another copy of anycursor" : `the ${list.noun} ${entry.name}`;
    const remedy = `${list.howToRemove}, since only one ${list.noun} can serve an id.`;
    return isRival
      ? { status: "warning", detail: `${list.path} lists ${rival}, which ${MAY_CLAIM_OUR_ID}`, remedy }
      : [];
  });
}

/** What is wrong if a host's main list names a copy of anycursor other than this one. */
export function describeStranger(entries: ListEntry[], installation: string): string | undefined {
  const stranger = entries.find((entry) => isOurs(entry) && !loads(entry, installation));
  if (stranger?.folder) return `another copy of anycursor, ${stranger.folder}`;
  return stranger && "a copy of anycursor that is not this one, or has gone";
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
