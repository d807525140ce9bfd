import type { HostBridge } from "../../bridge.ts";
import type { StepEvent, StepRequest } from "../../contract/step.ts";
import { DEFAULT_MODEL } from "../../models/catalog.ts";
import { listModels, type ModelInfo } from "../../models/select.ts";
import type { Environment } from "../../system/paths.ts";
import type { Settings } from "../../system/settings.ts";
import { firstUseNotice, offeringTools } from "../cursor-tools.ts";
import { LazyBridge } from "../lazy-bridge.ts";
import { readStoredKey } from "./stored-key.ts";

/** pi's tools that Cursor has its own form of. */
const OVERLAPPING = ["read", "bash", "powershell", "write", "edit", "grep", "find", "ls"];

/** What one pi session holds. */
export class Session extends LazyBridge {
  /** Starts as the setting, and can change at any time. So the bridge is told by each model id instead. */
  fast: boolean;
  /** Starts as the setting, and can change at any time. */
  tools: Settings["tools"];
  /** Applies only while the tools are Cursor's. */
  mode: "agent" | "plan" = "agent";
  #id?: string;

  constructor(env: Environment) {
    // pi may choose its model before it has handed over the key.
    super(env, readStoredKey(env));
    this.configure();
    this.fast = this.settings.fast;
    this.tools = this.settings.tools;
  }

  start(id: string, workspace: string, notify: (message: string) => void): void {
    this.#id = id;
    this.workspace = workspace;
    this.notify = notify;
  }

  /** The default model leads, since pi takes the first when the user has chosen none. */
  models(): ModelInfo[] {
    const isDefault = ({ id }: ModelInfo): number => Number(id === (this.settings.model ?? DEFAULT_MODEL));
    return listModels(this.catalog().models, { fast: this.fast }).sort((a, b) => isDefault(b) - isDefault(a));
  }

  /** The id to ask for when this one is selected. */
  idToSend(id: string): string {
    const fastId = `${id}:fast`;
    return this.fast && this.models().some((model) => model.id === fastId) ? fastId : id;
  }

  /** A step of pi's own conversation, in the tool mode that the user chose. */
  answer(request: StepRequest, signal?: AbortSignal): AsyncIterable<StepEvent> {
    const isOwn = request.purpose === "chat" && request.sessionId === this.#id;
    if (this.tools === "host" || !isOwn) return this.step(request, signal);
    const notice = firstUseNotice("pi", this.paths);
    if (notice) this.notify(notice);
    const isExposed = this.settings.exposeBuiltinTools || this.env.PI_CURSOR_EXPOSE_BUILTIN_TOOLS === "1";
    return offeringTools(
      { ...request, cursorTools: this.mode },
      { prefix: "pi__", hidden: isExposed ? [] : OVERLAPPING, preferred: ["mcp", "subagent"] },
      (offered) => this.step(offered, signal, { pauseAtCards: true }),
    );
  }

  /** Runs a task on a bridge of its own, for any key. Closing that bridge is the one way to stop such a task. */
  async withAccount<Result>(
    apiKey: string | undefined,
    task: (bridge: Pick<HostBridge, "account" | "catalog">) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    const bridge = await this.load(apiKey);
    const stop = AbortSignal.any(signal ? [signal, this.closing.signal] : [this.closing.signal]);
    const close = (): void => void bridge.close();
    stop.addEventListener("abort", close);
    try {
      stop.throwIfAborted();
      return await task(bridge);
    } finally {
      stop.removeEventListener("abort", close);
      await bridge.close();
    }
  }

  async forget(sessionId: string): Promise<void> {
    await (await this.opened())?.forget(sessionId);
  }

  protected async load(apiKey?: string): Promise<HostBridge> {
    const { openBridge } = await import("../../bridge.ts");
    // pi opens the sign-in page itself, and the SDK would open it a second time.
    return openBridge({ ...this.settings, fast: false }, { ...this.env, NO_OPEN_BROWSER: "1" }, { apiKey });
  }
}
