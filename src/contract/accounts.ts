// What a backend offers beside runs: the sign-in, the list of models and the bill.
import type { CloudAgents } from "./cloud.ts";

export interface Identity {
  email?: string;
  /** When the stored login runs out, in milliseconds since 1970, where that is known. */
  expiresAt?: number;
}

export interface Billed {
  chargedCents: number;
}

/**
 * A backend's sign-in and list of models. No key means its own stored login.
 * Failures are `BridgeError`s, and an abort rejects with the signal's reason.
 */
export interface Accounts {
  identify(apiKey: string | undefined, signal?: AbortSignal): Promise<Identity>;
  /** In the background, the request keeps no process alive. */
  listModels(apiKey: string | undefined, options: { background: boolean; signal?: AbortSignal }): Promise<unknown>;
  /** What Cursor really charged for an agent. Undefined if Cursor has no figure. */
  billedFor?(agentId: string, apiKey: string | undefined, signal?: AbortSignal): Promise<Billed | undefined>;
  /** Absent if the backend has no cloud agents. */
  cloudAgents?(apiKey: string | undefined): CloudAgents;
  /** Signs in with the browser, and stores the login. */
  login(onUrl: (url: string) => void, signal?: AbortSignal): Promise<Identity>;
  /** Stores the key only if Cursor accepts it. */
  loginByKey(apiKey: string, signal?: AbortSignal): Promise<Identity>;
  /** Resolves with whether there was a login. */
  logout(): Promise<boolean>;
}
