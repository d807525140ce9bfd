// OpenCode loads this module twice over: its default export as the plugin, and `createCursor` as the provider.
import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { Hooks, PluginInput, PluginModule, PluginOptions } from "@opencode-ai/plugin";
import { PROVIDER_ID } from "../provider.ts";
import { authMethods } from "./auth.ts";
import { configure } from "./config.ts";
import { delegateHooks } from "./delegate-tool.ts";
import { Project } from "./project.ts";
import { asNote, spellOutInterruption } from "./stored-cards.ts";

interface ProviderOptions {
  apiKey?: string;
  /** Put here by the `config` hook. A function, because OpenCode serialises and shows every other option. */
  languageModel(id: string, apiKey?: string): LanguageModelV3;
}

export function createCursor(options: ProviderOptions): { languageModel(id: string): LanguageModelV3 } {
  return { languageModel: (id) => options.languageModel(id, options.apiKey) };
}

async function server({ client, directory }: PluginInput, pluginOptions: PluginOptions = {}): Promise<Hooks> {
  const project = new Project(directory, (message) => {
    // Without a terminal UI there is nobody to show it to.
    client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  });
  return {
    config: async (config) => configure(config, pluginOptions, project, import.meta.url),
    auth: authMethods(project),
    ...delegateHooks(project),
    "chat.message": async (_input, { message }) => {
      if (message.model.providerID === PROVIDER_ID) project.warmUp();
    },
    "chat.params": async ({ model, agent }, output) => {
      if (model.providerID === PROVIDER_ID) output.options.agent = agent;
    },
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      for (const message of messages) message.parts = message.parts.map(asNote);
    },
    event: async ({ event }) => {
      if (event.type === "message.part.updated") await spellOutInterruption(event.properties.part, client);
      // After a rejected permission or Esc, OpenCode makes no further call: this event is all that tells.
      if (event.type === "session.idle") await project.release(event.properties.sessionID);
      if (event.type === "session.compacted") await project.forget(event.properties.sessionID);
      if (event.type === "session.deleted") await project.forget(event.properties.info.id);
    },
    dispose: () => project.close(),
  };
}

export default { id: "anycursor", server } satisfies PluginModule;
