// Reads what Cursor kept of a turn that did not finish. The SDK gives an agent's latest state but promises nothing about
// its form, so whatever does not look as expected counts as unreadable, and the turn is then sent again.
import { createAgentPlatform } from "@cursor/sdk";
import { z } from "zod";
import type { StoppedTurn, StoredMessage } from "../../../contract/ports.ts";
import type { AgentAddress } from "../../../contract/records.ts";
import { AgentFiles } from "./agent-files.ts";
import { createAgentStore, type OpenAgent } from "./agent-store.ts";
import { readCheckpoint, readRoot } from "./checkpoint-files.ts";

/** Cursor puts words of its own around a user's message. */
const USER_QUERY = /<user_query>(.*)<\/user_query>/s;

const stateSchema = z.object({
  rootPromptMessagesJson: z.array(z.instanceof(Uint8Array).transform((id) => Buffer.from(id).toString("hex"))),
  /** The model's latest message, while its calls wait for their results. */
  pendingToolCalls: z.array(z.string()),
});
const partSchema = z.looseObject({ type: z.string(), text: z.string().optional(), toolCallId: z.string().optional() });
const messageSchema = z.object({
  role: z.string(),
  content: z
    .union([z.string().transform((text) => [{ type: "text", text }]), z.array(partSchema)])
    .pipe(z.array(partSchema)),
  providerOptions: z.object({ cursor: z.object({ isSummary: z.boolean().optional() }).optional() }).optional(),
});

/** It throws if the state cannot be read. */
export async function readStoppedTurn(agent: AgentAddress, checkpoint: string | undefined): Promise<StoppedTurn> {
  const files = new AgentFiles({ ...agent, hasHistory: true }, () => {});
  const latest = await loadState(agent.id, files);
  const before = checkpoint === undefined ? [] : (await loadCheckpoint(agent, checkpoint)).rootPromptMessagesJson;
  const ids = latest.rootPromptMessagesJson;
  const hasGrown = before.every((id, index) => ids[index] === id);
  const texts = ids.slice(hasGrown ? before.length : 0).map((id) => new TextDecoder().decode(files.getBlob(id)));
  const messages = [...texts, ...latest.pendingToolCalls].map((text) => messageSchema.parse(JSON.parse(text)));
  return {
    messages: messages.flatMap(toStored),
    wasCompacted: !hasGrown || messages.some(({ providerOptions }) => providerOptions?.cursor?.isSummary),
  };
}

function loadCheckpoint({ id, home }: AgentAddress, checkpoint: string): Promise<z.output<typeof stateSchema>> {
  const file = readCheckpoint(home, checkpoint);
  const getBlob = (): Buffer | undefined => file && readRoot(home, file);
  const document = file && { ...file.document, agentId: id };
  return loadState(id, { document, getBlob, putBlob: () => {}, saveDocument: () => {} });
}

async function loadState(agentId: string, files: OpenAgent["files"]): Promise<z.output<typeof stateSchema>> {
  const cwd = process.cwd();
  const localStore = createAgentStore(new Map([[agentId, { files, cwd, runs: new Map() }]]));
  const { checkpointStore } = await createAgentPlatform({ localStore, workspaceRef: cwd });
  return stateSchema.parse(await checkpointStore.loadLatest(agentId));
}

function toStored({ role, content }: z.output<typeof messageSchema>): StoredMessage[] {
  const text = content.flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n");
  if (role === "user") return [{ role, text: USER_QUERY.exec(text)?.[1] ?? text }];
  if (role === "assistant") return [{ role, text, calls: content.flatMap(({ toolCallId }) => toolCallId ?? []) }];
  return content.flatMap(({ toolCallId: callId, result }) =>
    callId === undefined ? [] : { role: "tool" as const, callId, text: textIn(result) },
  );
}

/** A result is a string, or parts that hold strings. */
function textIn(value: unknown): string {
  if (typeof value === "string") return value;
  return typeof value === "object" && value !== null ? Object.values(value).map(textIn).join("\n") : "";
}
