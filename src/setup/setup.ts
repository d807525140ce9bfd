import { sep } from "node:path";
import { ConfigError } from "../system/jsonc.ts";
import { complain, print } from "../terminal/output.ts";
import { canAsk, confirm } from "../terminal/questions.ts";
import type { Host, Surroundings } from "./host.ts";
import { findVersion, HOSTS, isInstalled, versionProblem } from "./hosts.ts";
import { type Change, PluginList } from "./plugin-list.ts";
import { checkSavable, saveChange } from "./save-change.ts";
import { showChange } from "./show-change.ts";
import { findSurroundings } from "./surroundings.ts";

export interface SetupOptions {
  yes?: boolean;
  dryRun?: boolean;
  remove?: boolean;
}

/** With no host named, sets up every one that is installed. */
export async function setup(id: string | undefined, options: SetupOptions): Promise<void> {
  const surroundings = findSurroundings();
  const hosts = HOSTS.filter((host) =>
    id === undefined ? isInstalled(host, surroundings.env) : host.id === id.toLowerCase(),
  );
  if (hosts.length === 0) {
    const problem = id === undefined ? "No supported tool was found" : `There is no set-up for ${JSON.stringify(id)}`;
    return complain(`${problem}. Name one: ${HOSTS.map((host) => `anycursor setup ${host.id}`).join(", ")}`);
  }
  for (const host of hosts) {
    try {
      await (options.remove ? uninstall : install)(host, surroundings, options);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      complain(`${error.message}. It was left as it is. ${error.remedy}`);
    }
  }
}

async function install(host: Host, surroundings: Surroundings, options: SetupOptions): Promise<void> {
  const version = await findVersion(host, surroundings.env);
  const problem = versionProblem(host, version);
  if (problem?.status === "failed") return complain(`${problem.detail}, so nothing was changed. ${problem.remedy}`);
  const list = new PluginList(host, surroundings, version);
  const changes = list.install();
  for (const change of changes) showChange(change);
  for (const { detail, remedy } of [...(problem ? [problem] : []), ...list.obstacles()])
    print(`Warning: ${detail}. ${remedy}`);
  if (surroundings.installation.split(sep).includes("_npx")) {
    print("Warning: this copy is in npx's cache, which npm may clear. Install anycursor, then run setup again.");
  }
  if (changes.length === 0) print(`${host.name} is already set up. Nothing was changed.`);
  else if (await apply(changes, options)) print(`${host.name} is set up. ${host.nextStep}`);
}

async function uninstall(host: Host, surroundings: Surroundings, options: SetupOptions): Promise<void> {
  const changes = new PluginList(host, surroundings, await findVersion(host, surroundings.env)).uninstall();
  for (const change of changes) showChange(change);
  if (changes.length === 0) print(`anycursor is not in ${host.name}'s global config. Nothing was changed.`);
  else if (await apply(changes, options)) print(`anycursor is removed from ${host.name}'s global config.`);
}

async function apply(changes: Change[], { yes, dryRun }: SetupOptions): Promise<boolean> {
  for (const change of changes) checkSavable(change);
  if (!dryRun && !yes && !canAsk()) {
    complain("Nothing was changed, as there is no terminal to ask in. Add --yes to make this change.");
    return false;
  }
  if (dryRun || !(yes || (await confirm("Make this change?", true)))) {
    print("Nothing was changed.");
    return false;
  }
  // Again, since the question may have been open for long.
  for (const change of changes) checkSavable(change);
  for (const change of changes) {
    const backup = saveChange(change);
    if (backup) print(`The old file is kept as ${backup}`);
  }
  return true;
}
