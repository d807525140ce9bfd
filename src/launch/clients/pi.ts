// pi, which loads an extension that is named on its command line.
import { join } from "node:path";
import { agentFolder } from "../../hosts/pi/stored-key.ts";
import { PROVIDER_ID } from "../../hosts/provider.ts";
import { optionValue } from "../arguments.ts";
import type { PluginClient } from "../client.ts";

export const pi: PluginClient = {
  kind: "plugin",
  id: "pi",
  name: "pi",
  installCommand: "npm install -g @earendil-works/pi-coding-agent",
  prepare({ args, env, model }, { folder }) {
    const extension = folder ? ["--extension", folder] : [];
    const start = optionValue(args, "--model") ? [] : ["--model", `${PROVIDER_ID}/${model.id}`];
    const path = join(optionValue(args, "--agent-dir") ?? agentFolder(env), "settings.json");
    return {
      args: [...extension, ...start, ...args],
      // Once `setup` has added the extension, a Cursor model is a default that the plain command can use.
      pickFile: folder ? { path, modelKey: ["defaultModel"], otherKeys: [["defaultProvider"]] } : undefined,
    };
  },
};
