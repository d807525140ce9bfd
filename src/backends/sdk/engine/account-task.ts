import { Agent, Cursor, CursorSdkError, FileCredentialStore } from "@cursor/sdk";
import { BridgeError, messageOf } from "../../../contract/errors.ts";
import type { Identity } from "../../../contract/accounts.ts";
import type { AccountTask } from "../protocol.ts";
import { readStoredLogin } from "../../../registry/stored-login.ts";
import { AgentFiles } from "./agent-files.ts";
import { callCloud } from "./cloud-agents.ts";
import { BACKEND_URL } from "./network.ts";
import { readStoppedTurn } from "./read-stopped-turn.ts";
import { withTimeLimit } from "./time-limit.ts";

interface TaskContext {
  teamId?: number;
  /** Once it has fired, nobody waits for the result, and no login may be stored. */
  signal: AbortSignal;
  onLoginUrl: (url: string) => void;
}

export async function requireSignIn(apiKey: string | undefined): Promise<void> {
  if (apiKey || (await Cursor.auth.status()).status === "logged-in") return;
  const expiresAt = readStoredLogin(process.env)?.expiresAt;
  const day = expiresAt === undefined ? undefined : new Date(expiresAt).toJSON()?.slice(0, 10);
  throw new BridgeError("not-signed-in", day && `your login expired on ${day}`);
}

export async function runAccountTask(task: AccountTask, context: TaskContext): Promise<unknown> {
  const { teamId } = context;
  switch (task.kind) {
    case "identify":
      return identify(task.apiKey, teamId);
    case "list-models":
      await requireSignIn(task.apiKey);
      return withTimeLimit(Cursor.models.list({ apiKey: task.apiKey, teamId }));
    case "billed-usage":
      return billedUsage(task.agentId, task.apiKey, teamId);
    case "cloud":
      await requireSignIn(task.apiKey);
      return callCloud(task.call, { apiKey: task.apiKey, teamId });
    case "browser-login":
      return loginByBrowser(task.remember, context);
    case "key-login":
      return loginByKey(task.apiKey, context);
    case "stopped-turn":
      return readStoppedTurn(task.agent, task.checkpoint);
    case "keep-checkpoint":
      return new AgentFiles({ ...task.agent, hasHistory: true, checkpointBefore: task.checkpoint }, () => {}).isWhole;
    case "logout": {
      const hadLogin = readStoredLogin(process.env) !== undefined;
      await Cursor.auth.logout();
      return hadLogin;
    }
  }
}

async function identify(apiKey: string | undefined, teamId: number | undefined): Promise<Identity> {
  await requireSignIn(apiKey);
  const { userEmail } = await withTimeLimit(Cursor.me({ apiKey, teamId }));
  return { email: userEmail, expiresAt: apiKey ? undefined : readStoredLogin(process.env)?.expiresAt };
}

async function billedUsage(agentId: string, apiKey: string | undefined, teamId: number | undefined): Promise<unknown> {
  await requireSignIn(apiKey);
  try {
    const { cost } = await withTimeLimit(Agent.getUsage(agentId, { apiKey, teamId }));
    return cost && { chargedCents: cost.chargedCents };
  } catch (error) {
    // Cursor does not know an agent that never reached it, or that belongs to another account.
    if (error instanceof CursorSdkError && error.status === 404) return undefined;
    throw error;
  }
}

async function loginByBrowser(remember: boolean, { signal, onLoginUrl }: TaskContext): Promise<unknown> {
  try {
    const store = remember ? undefined : null;
    const { apiKey, email } = await Cursor.auth.login({ apiKeyName: "anycursor", onLoginUrl, signal, store });
    return { apiKey, email };
  } catch (error) {
    throw new BridgeError("login-failed", messageOf(error));
  }
}

async function loginByKey(apiKey: string, { teamId, signal }: TaskContext): Promise<Identity> {
  const { email } = await identify(apiKey, teamId);
  signal.throwIfAborted();
  // The SDK uses a stored login only with the backend that it names.
  await new FileCredentialStore().save({ version: 1, backendUrl: BACKEND_URL, apiKey, email, createdAtMs: Date.now() });
  return { email };
}
