import type { HostBridge } from "../../bridge.ts";
import type { StepEvent, StepRequest } from "../../core/contract.ts";
import type { BridgeError } from "../../core/errors.ts";
import { describeChange } from "../../models/changes.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../system/settings.ts";
import { readStoredKey } from "./stored-key.ts";

/** The bridge of one folder open in OpenCode. It is loaded on first use, so that OpenCode's start does not pay for it. */
export class Project {
  readonly notify: (message: string) => void;
  /** OpenCode reloads the plugin when its key changes. */
  readonly apiKey = readStoredKey(process.env) ?? (process.env.CURSOR_API_KEY?.trim() || undefined);
  readonly #directory: string;
  #settings = DEFAULT_SETTINGS;
  #problem?: BridgeError;
  #bridge?: Promise<HostBridge>;

  constructor(directory: string, notify: (message: string) => void) {
    this.#directory = directory;
    this.notify = notify;
  }

  /** With a `problem`, every step fails with it. */
  configure(settings: Settings, problem?: BridgeError): void {
    this.#settings = settings;
    this.#problem = problem;
  }

  async *step(request: StepRequest, signal: AbortSignal): AsyncGenerator<StepEvent> {
    if (this.#problem) yield { type: "failed", error: this.#problem };
    else yield* (await this.#open()).step({ ...request, workspace: this.#directory }, signal);
  }

  /** OpenCode takes its models at start-up only, so all that can be done about new ones is to say so. */
  async refreshModels(): Promise<void> {
    const change = await (await this.#open()).catalog.refreshIfStale();
    const added = change ? describeChange(change).added.filter((id) => !/[@:]/.test(id)) : [];
    const names = added.length > 3 ? `${added.slice(0, 3).join(", ")} and more` : added.join(", ");
    if (names) this.notify(`Cursor has new models: ${names}. Restart OpenCode to pick them.`);
  }

  /** Resolves as soon as there is a page to open. The key comes when the user has signed in there. */
  async startBrowserLogin(): Promise<{ url: string; key: Promise<string> }> {
    const url = Promise.withResolvers<string>();
    const login = (await this.#open()).account.loginByBrowser(url.resolve, { remember: false });
    const key = login.then(({ apiKey }) => apiKey);
    key.catch(url.reject);
    return { url: await url.promise, key };
  }

  async release(sessionId: string): Promise<void> {
    await (await this.#bridge)?.release(sessionId);
  }

  /** The session may have been stored by an earlier process, so this opens the bridge if need be. */
  async forget(sessionId: string): Promise<void> {
    await (await this.#open()).forget(sessionId);
  }

  async close(): Promise<void> {
    await (await this.#bridge)?.close();
  }

  #open(): Promise<HostBridge> {
    this.#bridge ??= import("../../bridge.ts").then(({ openBridge }) =>
      openBridge(this.#settings, process.env, { apiKey: this.apiKey }),
    );
    return this.#bridge;
  }
}
