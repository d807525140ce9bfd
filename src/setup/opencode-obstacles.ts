// What can keep OpenCode from using anycursor although it is in the plugin list.
import { join } from "node:path";
import { z } from "zod";
import { PROVIDER_ID } from "../hosts/provider.ts";
import type { Finding, Surroundings } from "./host.ts";
import { MAY_CLAIM_OUR_ID, rivalsAmong, soundsLikeRival } from "./plugin-list.ts";
import { namesIn } from "../system/files.ts";
import { ConfigError, type Jsonc } from "../system/jsonc.ts";
import { entriesOf } from "./opencode-entries.ts";
import { globalFolder, globalPaths, localPaths, mainConfig, readConfig } from "./opencode-files.ts";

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

function rivalsIn(file: Jsonc, { env, installation }: Surroundings, isProjects: boolean): Finding[] {
  const howToRemove = "Take it out of that list";
  return rivalsAmong(entriesOf(file, env), { path: file.path, installation, isProjects, noun: "plugin", howToRemove });
}

function rivalScripts(folder: string): Finding[] {
  return namesIn(folder)
    .filter((name) => /\.[jt]s$/.test(name) && soundsLikeRival(name))
    .map((name) => ({
      status: "warning",
      detail: `${join(folder, name)} ${MAY_CLAIM_OUR_ID}`,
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
