// The plugin in OpenCode 1, and in Kilo, which is a fork of it.
import type { Hooks, PluginInput, PluginOptions } from "@opencode-ai/plugin";
import { restoreOwnVariables } from "../../../system/own-variables.ts";
import { PROVIDER_ID } from "../../provider.ts";
import { type RequestLabels, toHeaders } from "../labels.ts";
import { Project } from "../project.ts";
import { readStoredKey } from "../stored-key.ts";
import { authMethods } from "./auth.ts";
import { configure } from "./config.ts";
import { DelegateTool } from "./delegate-tool.ts";
import { asNote, spellOutInterruption } from "./stored-cards.ts";

/** OpenCode 1 makes its side calls through hidden agents of these names. */
const PURPOSE_OF_AGENT: Record<string, RequestLabels["purpose"]> = {
  title: "title",
  summary: "title",
  compaction: "summary",
};

/** `entry` is the URL of the module that exports the provider's factory. */
export function startInOpenCode1({ client, directory }: PluginInput, options: PluginOptions, entry: string): Hooks {
  // Kilo's children inherit the variable, so it counts only in the process that it names.
  const name = process.env.KILO_PID === String(process.pid) ? "Kilo" : "OpenCode";
  const parentOf = async (id: string): Promise<string | undefined> =>
    (await client.session.get({ path: { id } })).data?.parentID;
  const project = new Project(directory, { name, parentOf }, readStoredKey(process.env, name));
  // The request fails when there is no terminal UI, and then there is nobody to show the message to.
  project.notify = (message) => void client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  const delegateTool = new DelegateTool(project);

  return {
    config: async (config) => configure(config, options, project, entry),
    auth: authMethods(project),
    ...delegateTool.hooks(),
    "chat.message": async (_input, { message }) => {
      if (message.model.providerID === PROVIDER_ID) project.warmUp();
    },
    "chat.headers": async ({ model, sessionID, agent }, { headers }) => {
      if (model.providerID !== PROVIDER_ID) return;
      Object.assign(headers, toHeaders({ sessionId: sessionID, agent, purpose: PURPOSE_OF_AGENT[agent] ?? "chat" }));
    },
    "shell.env": async (_input, { env }) => {
      // This hook cannot remove a variable, so it empties it.
      for (const [variable, value] of Object.entries(restoreOwnVariables(process.env))) env[variable] = value ?? "";
    },
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      for (const message of messages) message.parts = message.parts.map(asNote);
    },
    event: async ({ event }) => {
      delegateTool.observe(event);
      if (event.type === "message.part.updated")
        await spellOutInterruption(event.properties.part, project.interruptedCards, client);
      // After a rejected permission or Esc, OpenCode makes no further call. Only this event says that the turn is over.
      if (event.type === "session.status" && event.properties.status.type === "idle") {
        await project.release(event.properties.sessionID);
      }
      if (event.type === "session.compacted") await project.forget(event.properties.sessionID);
      if (event.type === "session.deleted") await project.forget(event.properties.info.id);
    },
    dispose: () => project.close(),
  };
}
