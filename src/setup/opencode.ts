// Puts anycursor into OpenCode's global plugin list, and takes it out again.
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Change, Finding, Host, Surroundings } from "./host.ts";
import { changed, describeStranger, isOnPath, isOurs, loads, without } from "./plugin-list.ts";
import { attempt } from "../system/files.ts";
import { type Jsonc, parseJsonc } from "../system/jsonc.ts";
import { appendItem, removeIfEmpty, renameItem } from "../system/jsonc-list.ts";
import { readStoredKey } from "../hosts/opencode/stored-key.ts";
import { type Entry, entriesOf } from "./opencode-entries.ts";
import { globalFolder, globalPaths, localPaths, mainConfig, PLUGINS, readConfig } from "./opencode-files.ts";
import { findObstacles } from "./opencode-obstacles.ts";

/** OpenCode would add the schema to a new file by itself. */
const NEW_FILE = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n';
const RUN_SETUP = "Run anycursor setup opencode.";

export const openCode: Host = {
  id: "opencode",
  name: "OpenCode",
  nextStep: "Sign in with anycursor login if you have not, restart OpenCode, and pick a Cursor model with /models.",
  isInstalled: (env) => existsSync(globalFolder(env)) || isOnPath("opencode", env),
  storedKey: readStoredKey,
  wire,
  unwire,
  wiring,
  obstacles: findObstacles,
};

function wire({ env, installation }: Surroundings): Change[] {
  const file = mainConfig(env);
  const url = pathToFileURL(installation).href;
  const ours = entriesOf(file, env).filter(isOurs);
  const kept =
    ours.findLast((entry) => entry.hasOptions) ?? ours.find((entry) => loads(entry, installation)) ?? ours[0];
  if (!kept) return changed(file, PLUGINS, appendItem(file.bytes ? file : parseJsonc(file, NEW_FILE), PLUGINS, url));
  const pointed = loads(kept, installation) ? file : renameItem(file, PLUGINS, kept.index, url);
  const others = ours.filter((entry) => entry !== kept);
  return changed(file, PLUGINS, without(pointed, PLUGINS, others));
}

function unwire({ env }: Surroundings): Change[] {
  const files = globalPaths(env).map(readConfig);
  return files.flatMap((file, index) => {
    const ours = entriesOf(file, env).filter(isOurs);
    if (ours.length === 0) return [];
    // Even an empty list overrides an earlier file's, whose plugins would otherwise start to load.
    const overrides = files.slice(0, index).some((earlier) => entriesOf(earlier, env).some((entry) => !isOurs(entry)));
    return changed(
      file,
      PLUGINS,
      overrides ? without(file, PLUGINS, ours) : removeIfEmpty(without(file, PLUGINS, ours), PLUGINS),
    );
  });
}

function wiring({ env, cwd, installation }: Surroundings): Finding {
  const main = mainConfig(env);
  const oursIn = (file: Jsonc): Entry[] => entriesOf(file, env).filter(isOurs);
  const stranger = describeStranger(oursIn(main), installation);
  if (stranger) return { status: "failed", detail: `${main.path} names ${stranger}`, remedy: RUN_SETUP };
  // A local file that cannot be read is reported among the obstacles.
  const wired = [main.path, ...localPaths(env, cwd)].find((path) =>
    attempt(() => oursIn(readConfig(path)).some((entry) => loads(entry, installation))),
  );
  if (wired) return { status: "ok", detail: `${wired} loads this installation` };
  const overridden = globalPaths(env).find((path) => oursIn(readConfig(path)).length > 0);
  const detail = overridden
    ? `the plugin list in ${main.path} overrides the one in ${overridden}, which names anycursor`
    : `anycursor is not among the plugins in ${main.path}`;
  return { status: "failed", detail, remedy: RUN_SETUP };
}
