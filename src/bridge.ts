// The composition root: the one place where the core, a backend and the system meet.
import { SdkBackend } from "./backends/sdk/sdk-backend.ts";
import { checkRequest } from "./core/check-request.ts";
import type { StepEvent, StepRequest } from "./core/contract.ts";
import { Core } from "./core/core.ts";
import { toBridgeError } from "./core/errors.ts";
import { fold, type StepResult } from "./core/fold.ts";
import type { Accounts, Identity, ResolvedRequest, RunEvent } from "./core/ports.ts";
import { DEFAULT_MODEL } from "./models/catalog.ts";
import { CatalogCache, type KnownCatalog } from "./models/catalog-cache.ts";
import { type CatalogChange, LiveCatalog } from "./models/live-catalog.ts";
import { metered } from "./models/metered-backend.ts";
import { listModels, type ModelInfo } from "./models/select.ts";
import { createLog } from "./system/log.ts";
import { type Environment, findPaths } from "./system/paths.ts";
import { pruneIfDue } from "./system/prune.ts";
import { FileRecordStore } from "./system/record-store.ts";
import { Redactor } from "./system/redact.ts";
import type { Settings } from "./system/settings.ts";

export interface Bridge {
  /** Sends the whole history and streams the reply. Run its tool calls, append the results, and call again. */
  step(request: StepRequest, signal?: AbortSignal): AsyncIterable<StepEvent>;
  /** The same step, read to its end. Rejects with a `BridgeError` if it fails. */
  complete(request: StepRequest, signal?: AbortSignal): Promise<StepResult>;
  /** The account's models as last fetched, else the shipped list. It never waits for the network. */
  models(): ModelInfo[];
  /** Says that the session's turn is over, so a run that waits for tool results can stop. The session can go on. */
  release(sessionId: string): Promise<void>;
  /** Deletes what is stored for a session. */
  forget(sessionId: string): Promise<void>;
  /** Stops every run, and the engine process. */
  close(): Promise<void>;
}

/** What this package's own hosts and commands have beyond the public bridge. */
export interface HostBridge extends Bridge {
  account: Pick<Accounts, "loginByBrowser" | "loginByKey" | "logout"> & { identify(): Promise<Identity> };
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
  const backend = new SdkBackend({ env, paths, log, http1: settings.http1 }, redactor);
  const records = new FileRecordStore(paths.conversations, log);
  const core = new Core(metered(backend, paths.usage, log, options.onRunEvent), records, log);
  const cache = new CatalogCache(paths.catalogs);
  const catalog = new LiveCatalog(cache, backend);
  const ownKey = options.apiKey?.trim() || env.CURSOR_API_KEY?.trim() || undefined;
  let pruning: Promise<void> | undefined;

  async function resolve(unchecked: StepRequest): Promise<ResolvedRequest> {
    const { model = settings.model ?? DEFAULT_MODEL, thinking, ...request } = checkRequest(unchecked);
    const apiKey = request.apiKey?.trim() || ownKey;
    redactor.add(apiKey);
    const selection = await catalog.select(apiKey, model, { fast: settings.fast, thinking });
    void catalog.refreshIfStale(apiKey);
    return { ...request, apiKey, model: selection };
  }

  async function* step(request: StepRequest, signal = new AbortController().signal): AsyncGenerator<StepEvent> {
    let resolved: ResolvedRequest;
    try {
      resolved = await resolve(request);
    } catch (error) {
      return yield { type: "failed", error: toBridgeError(error) };
    }
    try {
      yield* core.step(resolved, signal);
    } finally {
      // After the step, so that the conversation in hand is never the oldest.
      pruning ??= pruneIfDue(paths).finally(() => (pruning = undefined));
    }
  }

  return {
    step,
    complete: (request, signal) => fold(step(request, signal)),
    models: () => listModels(cache.read(ownKey).models, { fast: settings.fast }),
    release: (sessionId) => core.release(sessionId),
    forget: (sessionId) => core.forget(sessionId),
    close: () => core.close().then(() => pruning),
    account: accountOf(backend, ownKey, () => cache.forgetLogin()),
    catalog: {
      read: () => cache.read(ownKey),
      refresh: () => catalog.refresh(ownKey),
      refreshIfStale: () => catalog.refreshIfStale(ownKey),
    },
  };
}

function accountOf(accounts: Accounts, apiKey: string | undefined, onNewLogin: () => void): HostBridge["account"] {
  const changing = <Result>(result: Result): Result => {
    onNewLogin();
    return result;
  };
  return {
    identify: () => accounts.identify(apiKey),
    loginByBrowser: (onUrl, options) =>
      accounts.loginByBrowser(onUrl, options).then((login) => (options.remember ? changing(login) : login)),
    loginByKey: (key) => accounts.loginByKey(key).then(changing),
    logout: () => accounts.logout().then(changing),
  };
}
