// Reads pi's settings, and tells what the entries of their package list refer to.
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt } from "../system/files.ts";
import { ConfigError, type Jsonc, type JsoncFile, parsable, readJsonc } from "../system/jsonc.ts";
import { itemsOf } from "../system/jsonc-list.ts";
import type { Environment } from "../system/paths.ts";
import { type ListEntry, packageAt } from "./plugin-list.ts";
import { resolvePath } from "../hosts/pi/stored-key.ts";

export const PACKAGES = "packages";

export interface Entry extends ListEntry {
  /** Whether a filter, as `pi config` writes it, keeps our extension from loading. */
  isSwitchedOff: boolean;
}

const REMOTE = /^(?:git|github|https?|ssh):/;
const REPOSITORY =
  /^(?:git:(?!\/\/))?(?:\w+:\/\/)?(?:[^@/]+@)?([^:/]+)(?::\d+(?=\/))?[:/]([^@#?]+?)(?:\.git)?\/?(?:[@#?]|$)/;
const EXCLUDES_US = /^[-!].*(?:hosts\/pi\/extension\.js|\*)$/;

/** pi ignores a file that is not plain JSON, so an entry there would do nothing. */
export function readSettings(folder: string): JsoncFile {
  const file = readJsonc(join(folder, "settings.json"));
  if (file.text === "" || attempt(() => JSON.parse(parsable(file)))) return file;
  throw new ConfigError(
    file.path,
    "pi cannot read this file",
    "Make it plain JSON, with no comments or trailing commas.",
  );
}

export function entriesOf(file: Jsonc, env: Environment): Entry[] {
  return itemsOf(file, PACKAGES).flatMap((item, index) => {
    const { source, extensions }: Record<string, unknown> = typeof item === "object" ? { ...item } : { source: item };
    if (typeof source !== "string") return [];
    const isSwitchedOff =
      Array.isArray(extensions) && (extensions.length === 0 || extensions.some((rule) => EXCLUDES_US.test(rule)));
    return { index, isSwitchedOff, ...packageAt(pathOf(source.trim(), dirname(file.path), env)) };
  });
}

/** pi installs what it fetches beside the settings that name it. */
function pathOf(source: string, base: string, env: Environment): string {
  const npmName = /^npm:\s*((?:@[^/]+\/)?[^@]+)/.exec(source)?.[1];
  if (npmName) return join(base, "npm", "node_modules", npmName);
  if (REMOTE.test(source)) return join(base, "git", ...(REPOSITORY.exec(source)?.slice(1) ?? []));
  return attempt(() => fileURLToPath(source)) ?? resolvePath(env, base, source);
}
