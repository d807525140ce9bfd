import type { HostBridge } from "../../bridge.ts";
import { noticeCard } from "../../contract/cards.ts";
import type { StepEvent, StepRequest } from "../../contract/step.ts";
import { describeChange } from "../../models/changes.ts";
import { firstUseNotice, offeringTools } from "../cursor-tools.ts";
import { LazyBridge } from "../lazy-bridge.ts";
import { readStoredKey } from "./stored-key.ts";

/** OpenCode's tools that Cursor has its own form of. */
const OVERLAPPING =
  "apply_patch bash codesearch edit glob grep list multiedit patch read todowrite webfetch websearch write";

/** One folder open in OpenCode. */
export class Project extends LazyBridge {
  /** The sessions whose latest step was the plan agent's, or one of its subagents'. */
  readonly #planning = new Set<string | undefined>();

  constructor(directory: string, notify: (message: string) => void) {
    // OpenCode reloads the plugin when its key changes.
    super(process.env, readStoredKey(process.env));
    this.workspace = directory;
    this.notify = notify;
  }

  /** A step of one of OpenCode's own sessions, in the tool mode that the user chose. */
  async *answer(
    request: StepRequest,
    signal: AbortSignal,
    { agent, parent }: { agent?: unknown; parent?: string },
  ): AsyncGenerator<StepEvent> {
    const { tools, exposeBuiltinTools } = this.settings;
    if (tools === "host" || request.purpose !== "chat" || !request.sessionId) return yield* this.step(request, signal);
    const notice = firstUseNotice("OpenCode", this.paths);
    // As a card, since a toast is seen only in the terminal UI, and is soon gone.
    if (notice) yield noticeCard(notice);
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
    const change = await (await this.open()).catalog.refreshIfStale();
    const added = change ? describeChange(change).added.filter((id) => !/[@:]/.test(id)) : [];
    const names = added.length > 3 ? `${added.slice(0, 3).join(", ")} and more` : added.join(", ");
    if (names) this.notify(`Cursor has new models: ${names}. Restart OpenCode to pick them.`);
  }

  /** Resolves as soon as there is a page to open. The key comes when the user has signed in there. */
  async startBrowserLogin(): Promise<{ url: string; key: Promise<string> }> {
    const url = Promise.withResolvers<string>();
    const login = (await this.open()).account.loginByBrowser(url.resolve, { remember: false });
    const key = login.then(({ apiKey }) => apiKey);
    key.catch(url.reject);
    return { url: await url.promise, key };
  }

  override release(sessionId: string): Promise<void> {
    this.#planning.delete(sessionId);
    return super.release(sessionId);
  }

  /** The session may have been stored by an earlier process, so this opens the bridge if need be. */
  async forget(sessionId: string): Promise<void> {
    await (await this.open()).forget(sessionId);
  }

  protected async load(): Promise<HostBridge> {
    const { openBridge } = await import("../../bridge.ts");
    return openBridge(this.settings, this.env, { apiKey: this.apiKey });
  }
}
