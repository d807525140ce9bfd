// The one entry for every OpenCode. OpenCode 1 and Kilo call `server`, and OpenCode 2 calls `setup`.
// Each then loads this module again, as the provider's package, and calls the export whose name starts with `create`.
import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { Hooks, PluginInput, PluginOptions } from "@opencode-ai/plugin";
import { startInOpenCode1 } from "./v1/server.ts";
import { type Context, startInOpenCode2 } from "./v2/setup.ts";

interface Provider {
  languageModel(id: string): LanguageModelV3;
}

/** OpenCode 1 passes the options that our `config` hook set. OpenCode 2 takes the model from a hook instead. */
export function createCursor(options: Provider): Provider {
  return { languageModel: (id) => options.languageModel(id) };
}

export default {
  id: "anycursor",
  server: async (input: PluginInput, options: PluginOptions = {}): Promise<Hooks> =>
    startInOpenCode1(input, options, import.meta.url),
  // The context is left untyped here, so that the published typings do not need OpenCode 2's.
  setup: (context: object): Promise<() => Promise<void>> => startInOpenCode2(context as Context, import.meta.url),
};
