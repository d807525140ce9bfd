// The composition root: the one place where the core, the backends and the system meet.
import { isAbsolute } from "node:path";
import { CliBackend } from "./backends/cursor-agent/cli-backend.ts";
import { SdkBackend } from "./backends/sdk/sdk-backend.ts";
import { checkRequest } from "./contract/check-request.ts";
import type { StepEvent, StepRequest } from "./contract/step.ts";
import { Core } from "./core/core.ts";
import { BridgeError, toBridgeError } from "./contract/errors.ts";
import { fold, type StepResult } from "./contract/fold.ts";
import type {
  Accounts,
  Backend,
  Identity,
  NativeTools,
  ResolvedRequest,
  RunEvent,
  StepOptions,
} from "./contract/ports.ts";
import { DEFAULT_MODEL } from "./models/catalog.ts";
import { CatalogCache, type KnownCatalog } from "./models/catalog-cache.ts";
import { type CatalogChange, LiveCatalog } from "./models/live-catalog.ts";
import { metered } from "./spend/meter.ts";
import { listModels, type ModelInfo } from "./models/select.ts";
import { type BackendChoice, type BackendName, chooseBackend, chooseKey } from "./backends/registry.ts";
import { isFolder } from "./system/files.ts";
import { createLog } from "./system/log.ts";
import { type Environment, findPaths } from "./system/paths.ts";
import { pruneIfDue } from "./state/prune.ts";
import { FileRecordStore } from "./state/record-store.ts";
import { Redactor } from "./system/redact.ts";
import type { Settings } from "./system/settings.ts";

export interface Bridge {
  /** Sends the whole history and streams the reply. Run its tool calls, append the results, and call again. */
  step(request: StepRequest, signal?: AbortSignal): AsyncIterable<StepEvent>;
  /** The same step, read to its end. Rejects with a `BridgeError` if it fails. */
  complete(request: StepRequest, signal?: AbortSignal): Promise<StepResult>;
  /** Starts the engine ahead of the first step, which then takes about a second less. It keeps no process alive. */
  warmUp(apiKey?: string): void;
  /** The account's models as last fetched, else the shipped list. It never waits for the network. */
  models(): ModelInfo[];
  /** Says that the session's turn is over, so a run that waits for tool results can stop. The session can go on. */
  release(sessionId: string): Promise<void>;
  /** Deletes what is stored for a session. */
  forget(sessionId: string): Promise<void>;
  /** Stops every run, and every child process. */
  close(): Promise<void>;
}

interface Backends {
  sdk: SdkBackend;
  cli: CliBackend;
}

interface Logins extends Pick<Accounts, "login" | "loginByKey" | "logout"> {
  /** Makes a key for a host to store. */
  loginByBrowser(onUrl: (url: string) => void, options: { remember: false }): Promise<Identity & { apiKey: string }>;
}

/** What this package's own hosts and commands have beyond the public bridge. */
export interface HostBridge extends Bridge {
  step(request: StepRequest, signal?: AbortSignal, options?: StepOptions): AsyncIterable<StepEvent>;
  /** The backend that the bridge's own sign-in leads to just now. */
  backend: () => BackendName;
  account: Logins & { identify(): Promise<Identity> };
  catalog: {
    read(): KnownCatalog;
    refresh(): Promise<CatalogChange>;
    refreshIfStale(): Promise<CatalogChange | undefined>;
  };
}

interface OpenOptions {
  apiKey?: string;
  /** Sees what the backend reports, before the core does. */
  onRunEvent?: (event: RunEvent) => void;
}

export function openBridge(settings: Settings, env: Environment, options: OpenOptions = {}): HostBridge {
  const paths = findPaths(env);
  const redactor = new Redactor();
  const log = createLog(paths.log, settings.logLevel, redactor);
  const { http1, cliPath } = settings;
  const backends = {
    sdk: new SdkBackend({ env, paths, log, http1 }, redactor),
    cli: new CliBackend({ env, paths, log, http1, cliPath, redactor }),
  };
  const backendFor = chooseBackend(settings, env);
  const accountsFor = (apiKey: string | undefined): Accounts => backends[backendFor(apiKey)];
  const records = new FileRecordStore(paths.conversations, log);
  const core = new Core(metered(routed(backends, backendFor), paths.usage, log, options.onRunEvent), records, log);
  const cache = new CatalogCache(paths.catalogs, backendFor);
  const catalog = new LiveCatalog(cache, accountsFor);
  const ownKey = chooseKey(env, options.apiKey);
  let pruning: Promise<void> | undefined;

  async function resolve(unchecked: StepRequest): Promise<ResolvedRequest> {
    const { model = settings.model ?? DEFAULT_MODEL, thinking, ...request } = checkRequest(unchecked);
    const native = nativeToolsFor(request, settings);
    const apiKey = request.apiKey?.trim() || ownKey;
    redactor.add(apiKey);
    const selection = await catalog.select(apiKey, model, { fast: settings.fast, thinking });
    void catalog.refreshIfStale(apiKey);
    return { ...request, apiKey, native, model: selection };
  }

  async function* step(request: StepRequest, signal?: AbortSignal, options?: StepOptions): AsyncGenerator<StepEvent> {
    let resolved: ResolvedRequest;
    try {
      resolved = await resolve(request);
    } catch (error) {
      return yield { type: "failed", error: toBridgeError(error) };
    }
    try {
      yield* core.step({ ...resolved, ...options }, signal ?? new AbortController().signal);
    } finally {
      // After the step, so that the conversation in hand is never the oldest.
      pruning ??= pruneIfDue(paths).finally(() => (pruning = undefined));
    }
  }

  return {
    step,
    complete: (request, signal) => fold(step(request, signal)),
    warmUp: (apiKey = ownKey) => (backendFor(apiKey) === "sdk" ? backends.sdk.warmUp(apiKey) : undefined),
    models: () => listModels(cache.read(ownKey).models, { fast: settings.fast }),
    release: (sessionId) => core.release(sessionId),
    forget: (sessionId) => core.forget(sessionId),
    close: () => core.close().then(() => pruning),
    backend: () => backendFor(ownKey),
    account: {
      ...loginsOf(backends, settings, () => cache.forgetLogin()),
      identify: () => accountsFor(ownKey).identify(ownKey),
    },
    catalog: {
      read: () => cache.read(ownKey),
      refresh: () => catalog.refresh(ownKey),
      refreshIfStale: () => catalog.refreshIfStale(ownKey),
    },
  };
}

function nativeToolsFor(request: StepRequest, { sandbox }: Settings): NativeTools | undefined {
  const { cursorTools: mode, workspace = "", purpose = "chat" } = request;
  if (!mode || purpose !== "chat") return undefined;
  if (isAbsolute(workspace) && isFolder(workspace)) return { mode, sandbox };
  throw new BridgeError("invalid-request", "Cursor's own tools need the absolute path of a folder as `workspace`");
}

/** Hands each run to the backend that its key calls for. */
function routed(backends: Backends, backendFor: BackendChoice): Backend {
  const of = ({ apiKey }: { apiKey?: string }): Backend => backends[backendFor(apiKey)];
  return {
    constraintsOn: (request) => of(request).constraintsOn?.(request) ?? {},
    start: (request, listener) => of(request).start(request, listener),
    close: async () => {
      await Promise.all([backends.sdk.close(), backends.cli.close()]);
    },
  };
}

function loginsOf({ sdk, cli }: Backends, { backend }: Settings, onChange: () => void): Logins {
  // With `auto`, signing in is the way to the SDK, and signing out leaves the user's own CLI as it is.
  const accounts: Accounts = backend === "cli" ? cli : sdk;
  const changing = <Result>(result: Result): Result => {
    onChange();
    return result;
  };
  return {
    login: (onUrl) => accounts.login(onUrl).then(changing),
    // Only the SDK can make a key, which then serves either backend.
    loginByBrowser: (onUrl, options) => sdk.loginByBrowser(onUrl, options),
    loginByKey: (key) => accounts.loginByKey(key).then(changing),
    logout: () => accounts.logout().then(changing),
  };
}
