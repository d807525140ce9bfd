import { sep } from "node:path";
import { PLUGIN_INTEGRATIONS } from "../integrations/index.ts";
import type { PluginIntegration } from "../integrations/shared/integration.ts";
import { findVersion, isInstalled, versionProblem } from "../integrations/shared/versions.ts";
import { ConfigError } from "../system/jsonc.ts";
import { complain, print } from "../terminal/output.ts";
import { canAsk, confirm } from "../terminal/questions.ts";
import { type CommandContext, findContext } from "./context.ts";
import { PluginList } from "./plugin-list.ts";
import { checkSavable, type ConfigEdit, saveEdit } from "./save-edit.ts";
import { showEdit } from "./show-edit.ts";

export interface SetupOptions {
  yes?: boolean;
  dryRun?: boolean;
  remove?: boolean;
}

/** With no host named, sets up every one that is installed. */
export async function setup(id: string | undefined, options: SetupOptions): Promise<void> {
  const context = findContext();
  const hosts = PLUGIN_INTEGRATIONS.filter((host) =>
    id === undefined ? isInstalled(host, context.env) : host.id === id.toLowerCase(),
  );
  if (hosts.length === 0) {
    const problem = id === undefined ? "No supported tool was found" : `There is no set-up for ${JSON.stringify(id)}`;
    return complain(
      `${problem}. Name one: ${PLUGIN_INTEGRATIONS.map((host) => `anycursor setup ${host.id}`).join(", ")}`,
    );
  }
  for (const host of hosts) {
    try {
      await (options.remove ? uninstall : install)(host, context, options);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      complain(`${error.message}. It was left as it is. ${error.remedy}`);
    }
  }
}

async function install(host: PluginIntegration, context: CommandContext, options: SetupOptions): Promise<void> {
  const version = await findVersion(host, context.env);
  const problem = versionProblem(host, version);
  if (problem?.status === "failed") return complain(`${problem.detail}, so nothing was changed. ${problem.remedy}`);
  const list = new PluginList(host, context, version);
  const edits = list.install();
  for (const edit of edits) showEdit(edit);
  for (const { detail, remedy } of [...(problem ? [problem] : []), ...list.obstacles()])
    print(`Warning: ${detail}. ${remedy}`);
  if (context.installation.split(sep).includes("_npx")) {
    print("Warning: this copy is in npx's cache, which npm may clear. Install anycursor, then run setup again.");
  }
  if (edits.length === 0) print(`${host.name} is already set up. Nothing was changed.`);
  else if (await apply(edits, options)) print(`${host.name} is set up. ${host.nextStep}`);
}

async function uninstall(host: PluginIntegration, context: CommandContext, options: SetupOptions): Promise<void> {
  const edits = new PluginList(host, context, await findVersion(host, context.env)).uninstall();
  for (const edit of edits) showEdit(edit);
  if (edits.length === 0) print(`anycursor is not in ${host.name}'s global config. Nothing was changed.`);
  else if (await apply(edits, options)) print(`anycursor is removed from ${host.name}'s global config.`);
}

async function apply(edits: ConfigEdit[], { yes, dryRun }: SetupOptions): Promise<boolean> {
  for (const edit of edits) checkSavable(edit);
  if (!dryRun && !yes && !canAsk()) {
    complain("Nothing was changed, as there is no terminal to ask in. Add --yes to make this change.");
    return false;
  }
  if (dryRun || !(yes || (await confirm("Make this change?", true)))) {
    print("Nothing was changed.");
    return false;
  }
  // Again, since the question may have been open for long.
  for (const edit of edits) checkSavable(edit);
  for (const edit of edits) {
    const backup = saveEdit(edit);
    if (backup) print(`The old file is kept as ${backup}`);
  }
  return true;
}
