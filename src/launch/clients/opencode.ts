// OpenCode 1 and 2, and the fork Kilo. A variable holds config that is laid over the user's for one run.
import { pathToFileURL } from "node:url";
import { PROVIDER_ID } from "../../hosts/provider.ts";
import { parseJsonc } from "../../system/jsonc.ts";
import { carryOwnVariables } from "../../system/own-variables.ts";
import type { Environment } from "../../system/paths.ts";
import { optionValue } from "../arguments.ts";
import type { LaunchContext, Plugin, PluginClient } from "../client.ts";
import { merged, type Values } from "../user-config.ts";

export const openCode: PluginClient = {
  kind: "plugin",
  id: "opencode",
  name: "OpenCode",
  installCommand: "npm install -g @opencode/cli",
  needsVersion: true,
  prepare: (context, plugin) => ({
    args: plugin.hostVersion?.startsWith("1.") ? context.args : standalone(context.args),
    env: {
      ...configIn("OPENCODE_CONFIG_CONTENT", context, plugin),
      // Our plugin puts the user's own value back for each command.
      ...carryOwnVariables(["OPENCODE_CONFIG_CONTENT"], context.env),
    },
  }),
};

export const kilo: PluginClient = {
  kind: "plugin",
  id: "kilo",
  name: "Kilo",
  installCommand: "npm install -g @kilocode/cli",
  prepare: (context, plugin) => ({
    args: context.args,
    env: {
      // Kilo itself withholds this variable from its commands.
      ...configIn("KILO_CONFIG_CONTENT", context, plugin),
      // A background server would not see this run's config, or would keep it afterwards.
      KILO_NO_DAEMON: "1",
      ...carryOwnVariables(["KILO_NO_DAEMON"], context.env),
    },
  }),
};

function configIn(variable: string, { env, model }: LaunchContext, { folder }: Plugin): Environment {
  const theirs: Values = parseJsonc({ path: variable }, env[variable] ?? "").values;
  const plugins = Array.isArray(theirs.plugin) ? theirs.plugin : [];
  const plugin = folder ? [...plugins, pathToFileURL(folder).href] : plugins;
  return { [variable]: JSON.stringify(merged(theirs, { plugin, model: `${PROVIDER_ID}/${model.id}` })) };
}

/** OpenCode 2 would otherwise work in its shared background service, which keeps the config that it started with. */
function standalone(args: string[]): string[] {
  if (args.includes("--standalone") || optionValue(args, "--server")) return args;
  return args.toSpliced(args.includes("--") ? args.indexOf("--") : args.length, 0, "--standalone");
}
