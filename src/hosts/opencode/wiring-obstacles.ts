// What can keep OpenCode from using anycursor although it is in the plugin list.
import { join } from "node:path";
import { z } from "zod";
import type { Finding, Surroundings } from "../wiring.ts";
import { isOurs, loads } from "../wiring-list.ts";
import { namesIn } from "../../system/files.ts";
import { ConfigError, type Jsonc } from "../../system/jsonc.ts";
import { PROVIDER_ID } from "./config.ts";
import { entriesOf } from "./wiring-entries.ts";
import { globalFolder, globalPaths, localPaths, mainConfig, readConfig } from "./wiring-files.ts";

/** open-cursor's provider is `cursor-acp`, and plugins for Cursor's rule files add none. */
const HARMLESS = /open-cursor|cursor-acp|rules/i;
const CLAIMS = `may also claim the provider id "${PROVIDER_ID}"`;
const foreignProvider = z.object({ [PROVIDER_ID]: z.object({ npm: z.string() }) });

export function findObstacles(surroundings: Surroundings): Finding[] {
  const { env, cwd } = surroundings;
  const unreadable: Finding[] = [];
  const local = localPaths(env, cwd).flatMap((path) => {
    try {
      const file = readConfig(path);
      return { file, rivals: rivalsIn(file, surroundings, true) };
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      unreadable.push({ status: "failed", detail: error.message, remedy: error.remedy });
      return [];
    }
  });
  const files = [...globalPaths(env).map(readConfig), ...local.map(({ file }) => file)];
  return [
    ...unreadable,
    ...switchedOff(files),
    ...rivalsIn(mainConfig(env), surroundings, false),
    ...local.flatMap(({ rivals }) => rivals),
    ...["plugin", "plugins"].flatMap((name) => rivalScripts(join(globalFolder(env), name))),
    ...files.flatMap(leftOverProvider),
  ];
}

/** Which provider a plugin adds shows only when it runs, so this goes by its name. */
function soundsLikeRival(name: string): boolean {
  return /(?<![a-z])cursor/i.test(name) && !HARMLESS.test(name);
}

function rivalsIn(file: Jsonc, { env, installation }: Surroundings, isLocal: boolean): Finding[] {
  return entriesOf(file, env).flatMap((entry) => {
    // Another copy in the global list is `setup`'s to replace.
    const isRival = isOurs(entry) ? isLocal && !loads(entry, installation) : soundsLikeRival(entry.name);
    if (!isRival) return [];
    const plugin = isOurs(entry) ? "another copy of anycursor" : `the plugin ${entry.name}`;
    const remedy = "Take it out of that list, since only one plugin can serve an id.";
    return { status: "warning", detail: `${file.path} lists ${plugin}, which ${CLAIMS}`, remedy };
  });
}

function rivalScripts(folder: string): Finding[] {
  return namesIn(folder)
    .filter((name) => /\.[jt]s$/.test(name) && soundsLikeRival(name))
    .map((name) => ({
      status: "warning",
      detail: `${join(folder, name)} ${CLAIMS}`,
      remedy: "Move it out of that folder, since only one plugin can serve an id.",
    }));
}

function leftOverProvider({ path, values }: Jsonc): Finding[] {
  if (!foreignProvider.safeParse(values.provider).success) return [];
  const detail = `${path} sets up provider.${PROVIDER_ID} for another package, and anycursor takes that id over`;
  return [{ status: "warning", detail, remedy: "Remove that block, or rename it to keep both." }];
}

function switchedOff(files: Jsonc[]): Finding[] {
  const rules = [
    { key: "disabled_providers", hidesIfListed: true, remedy: `Take "${PROVIDER_ID}" out of that list.` },
    { key: "enabled_providers", hidesIfListed: false, remedy: `Add "${PROVIDER_ID}" to that list.` },
  ];
  return rules.flatMap(({ key, hidesIfListed, remedy }) => {
    const file = files.findLast(({ values }) => key in values);
    const list = file?.values[key];
    if (!file || !Array.isArray(list) || list.includes(PROVIDER_ID) !== hidesIfListed) return [];
    return { status: "failed", detail: `"${key}" in ${file.path} hides Cursor's models`, remedy };
  });
}
