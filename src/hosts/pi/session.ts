import type { HostBridge } from "../../bridge.ts";
import type { StepEvent, StepRequest } from "../../core/contract.ts";
import { BridgeError, toBridgeError } from "../../core/errors.ts";
import type { StepOptions } from "../../core/ports.ts";
import { DEFAULT_MODEL } from "../../models/catalog.ts";
import { CatalogCache, type KnownCatalog } from "../../models/catalog-cache.ts";
import { listModels, type ModelInfo } from "../../models/select.ts";
import { type BackendChoice, chooseBackend } from "../../system/backend-choice.ts";
import { type Environment, findPaths, type Paths } from "../../system/paths.ts";
import { DEFAULT_SETTINGS, loadSettings, type Settings } from "../../system/settings.ts";
import { firstUseNotice, offeringTools } from "../cursor-tools.ts";
import { readStoredKey } from "./stored-key.ts";

/** pi's tools that Cursor has its own form of. */
const OVERLAPPING = ["read", "bash", "powershell", "write", "edit", "grep", "find", "ls"];

/** What one pi session holds. The bridge is loaded only once a Cursor model is chosen or used. */
export class Session {
  readonly paths: Paths;
  readonly settings: Settings = DEFAULT_SETTINGS;
  /** Why the settings cannot be used. The models stay listed, and every step fails with it. */
  readonly problem?: BridgeError;
  readonly backendFor: BackendChoice;
  /** Starts as the setting, and can change at any time. So the bridge is told by each model id instead. */
  fast: boolean;
  /** Starts as the setting, and can change at any time. */
  tools: Settings["tools"];
  /** Applies only while the tools are Cursor's. */
  mode: "agent" | "plan" = "agent";
  notify: (message: string) => void = () => {};
  readonly #env: Environment;
  readonly #catalogs: CatalogCache;
  readonly #closing = new AbortController();
  #workspace = process.cwd();
  #id?: string;
  #storedKey?: string;
  #bridge?: Promise<HostBridge>;

  constructor(env: Environment) {
    this.#env = env;
    this.paths = findPaths(env);
    // pi may choose its model before it has handed over the key.
    this.#storedKey = readStoredKey(env);
    try {
      this.settings = loadSettings(env);
    } catch (error) {
      this.problem = toBridgeError(error);
    }
    this.fast = this.settings.fast;
    this.tools = this.settings.tools;
    this.backendFor = chooseBackend(this.settings, env);
    this.#catalogs = new CatalogCache(this.paths.catalogs, this.backendFor);
  }

  start(id: string, workspace: string, notify: (message: string) => void): void {
    this.#id = id;
    this.#workspace = workspace;
    this.notify = notify;
  }

  /** The key whose models are listed. Without one, they are those of a stored login. */
  get apiKey(): string | undefined {
    return this.#storedKey?.trim() || this.#env.CURSOR_API_KEY?.trim() || undefined;
  }

  useStoredKey(key: string | undefined): void {
    this.#storedKey = key;
  }

  catalog(): KnownCatalog {
    return this.#catalogs.read(this.apiKey);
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

  /** Starts the engine while the user types. Whatever goes wrong, the first step reports it. */
  warmUp(): void {
    if (this.problem || this.#closing.signal.aborted) return;
    this.#bridge ??= this.#open();
    this.#bridge.then((bridge) => bridge.warmUp(this.apiKey)).catch(() => {});
  }

  async *step(request: StepRequest, signal?: AbortSignal, options?: StepOptions): AsyncGenerator<StepEvent> {
    const error = this.#closing.signal.aborted ? new BridgeError("closed") : this.problem;
    if (error) return yield { type: "failed", error };
    this.#bridge ??= this.#open();
    yield* (await this.#bridge).step({ workspace: this.#workspace, ...request }, signal, options);
  }

  /** A step of pi's own conversation, in the tool mode that the user chose. */
  answer(request: StepRequest, signal?: AbortSignal): AsyncIterable<StepEvent> {
    const isOwn = request.purpose === "chat" && request.sessionId === this.#id;
    if (this.tools === "host" || !isOwn) return this.step(request, signal);
    const notice = firstUseNotice("pi", this.paths);
    if (notice) this.notify(notice);
    const isExposed = this.settings.exposeBuiltinTools || this.#env.PI_CURSOR_EXPOSE_BUILTIN_TOOLS === "1";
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
    const bridge = await this.#open(apiKey);
    const stop = AbortSignal.any(signal ? [signal, this.#closing.signal] : [this.#closing.signal]);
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

  async release(sessionId: string): Promise<void> {
    await (await this.#opened())?.release(sessionId);
  }

  async forget(sessionId: string): Promise<void> {
    await (await this.#opened())?.forget(sessionId);
  }

  async close(): Promise<void> {
    this.#closing.abort(new BridgeError("closed"));
    await (await this.#opened())?.close();
  }

  /** If the bridge failed to load, its step has said so. */
  async #opened(): Promise<HostBridge | undefined> {
    return this.#bridge?.catch(() => undefined);
  }

  async #open(apiKey?: string): Promise<HostBridge> {
    const { openBridge } = await import("../../bridge.ts");
    // pi opens the sign-in page itself, and the SDK would open it a second time.
    return openBridge({ ...this.settings, fast: false }, { ...this.#env, NO_OPEN_BROWSER: "1" }, { apiKey });
  }
}
