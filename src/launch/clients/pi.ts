// pi, which loads an extension that is named on its command line.
import { join } from "node:path";
import { agentFolder } from "../../hosts/pi/stored-key.ts";
import { PROVIDER_ID } from "../../hosts/provider.ts";
import { optionValue } from "../arguments.ts";
import type { PickFile, PluginClient } from "../client.ts";

export const pi: PluginClient = {
  kind: "plugin",
  id: "pi",
  name: "pi",
  installCommand: "npm install -g @earendil-works/pi-coding-agent",
  prepare({ args, env, model }, { folder }) {
    const extension = folder ? ["--extension", folder] : [];
    const start = optionValue(args, "--model") ? [] : ["--model", `${PROVIDER_ID}/${model.id}`];
    const path = join(optionValue(args, "--agent-dir") ?? agentFolder(env), "settings.json");
    // Only the provider tells a pick here from one in plain pi, which has models of the same names.
    const pickFile: PickFile = { path, keys: [["defaultProvider"], ["defaultModel"]], modelIds: [PROVIDER_ID] };
    return {
      args: [...extension, ...start, ...args],
      // Once `setup` has added the extension, a Cursor model is a default that the plain command can use.
      pickFiles: folder ? [pickFile] : [],
    };
  },
};
