import type { HostBridge } from "../../bridge.ts";
import { noticeCard } from "../../core/cards.ts";
import type { StepEvent, StepRequest } from "../../core/contract.ts";
import type { BridgeError } from "../../core/errors.ts";
import { describeChange } from "../../models/changes.ts";
import { findPaths } from "../../system/paths.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../system/settings.ts";
import { firstUseNotice, offeringTools } from "../cursor-tools.ts";
import { readStoredKey } from "./stored-key.ts";

/** OpenCode's tools that Cursor has its own form of. */
const OVERLAPPING =
  "apply_patch bash codesearch edit glob grep list multiedit patch read todowrite webfetch websearch write";

/** The bridge of one folder open in OpenCode. It is loaded on first use, so that OpenCode's start does not pay for it. */
export class Project {
  readonly notify: (message: string) => void;
  /** OpenCode reloads the plugin when its key changes. */
  readonly apiKey = readStoredKey(process.env) ?? (process.env.CURSOR_API_KEY?.trim() || undefined);
  readonly #directory: string;
  /** The sessions whose latest step was the plan agent's, or one of its subagents'. */
  readonly #planning = new Set<string | undefined>();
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

  /** Starts the engine while OpenCode prepares its request. Whatever goes wrong, the step reports it. */
  warmUp(): void {
    if (!this.#problem)
      this.#open()
        .then((bridge) => bridge.warmUp())
        .catch(() => {});
  }

  async *step(request: StepRequest, signal: AbortSignal): AsyncGenerator<StepEvent> {
    if (this.#problem) yield { type: "failed", error: this.#problem };
    else yield* (await this.#open()).step({ workspace: this.#directory, ...request }, signal);
  }

  /** A step of one of OpenCode's own sessions, in the tool mode that the user chose. */
  async *answer(
    request: StepRequest,
    signal: AbortSignal,
    { agent, parent }: { agent?: unknown; parent?: string },
  ): AsyncGenerator<StepEvent> {
    const { tools, exposeBuiltinTools } = this.#settings;
    if (tools === "host" || request.purpose !== "chat" || !request.sessionId) return yield* this.step(request, signal);
    const notice = firstUseNotice("OpenCode", findPaths(process.env));
    // A toast is seen only in the terminal UI, and is soon gone.
    if (notice) yield* [{ type: "activity", kind: "warning", text: notice } as const, noticeCard(notice)];
    const isPlanning = agent === "plan" || this.#planning.has(parent);
    this.#planning[isPlanning ? "add" : "delete"](request.sessionId);
    yield* offeringTools(
      { ...request, cursorTools: isPlanning ? "plan" : "agent" },
      { prefix: "opencode_", hidden: exposeBuiltinTools ? [] : OVERLAPPING.split(" ") },
      (offered) => this.step(offered, signal),
    );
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
    this.#planning.delete(sessionId);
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
