// The composition root: the one place where the core, a backend and the system meet.
import { SdkBackend } from "./backends/sdk/sdk-backend.ts";
import { checkRequest } from "./core/check-request.ts";
import type { StepEvent, StepRequest } from "./core/contract.ts";
import { Core } from "./core/core.ts";
import { toBridgeError } from "./core/errors.ts";
import { fold, type StepResult } from "./core/fold.ts";
import type { ResolvedRequest } from "./core/ports.ts";
import { DEFAULT_MODEL } from "./models/catalog.ts";
import { listModels, type ModelInfo, selectModel } from "./models/select.ts";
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
  models(): ModelInfo[];
  /** Says that the session's turn is over, so a run that waits for tool results can stop. The session can go on. */
  release(sessionId: string): Promise<void>;
  /** Deletes what is stored for a session. */
  forget(sessionId: string): Promise<void>;
  /** Stops every run, and the engine process. */
  close(): Promise<void>;
}

export function openBridge(settings: Settings, env: Environment, apiKey?: string): Bridge {
  const paths = findPaths(env);
  const redactor = new Redactor();
  const log = createLog(paths.log, settings.logLevel, redactor);
  const backend = new SdkBackend({ env, paths, log, http1: settings.http1 }, redactor);
  const core = new Core(backend, new FileRecordStore(paths.conversations, log), log);
  let pruning: Promise<void> | undefined;

  function resolve(unchecked: StepRequest): ResolvedRequest {
    const request = checkRequest(unchecked);
    const key = [request.apiKey, apiKey, env.CURSOR_API_KEY].map((candidate) => candidate?.trim()).find(Boolean);
    redactor.add(key);
    return {
      ...request,
      apiKey: key,
      model: selectModel(request.model ?? settings.model ?? DEFAULT_MODEL, settings.fast),
    };
  }

  async function* step(request: StepRequest, signal = new AbortController().signal): AsyncGenerator<StepEvent> {
    let resolved: ResolvedRequest;
    try {
      resolved = resolve(request);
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
    models: listModels,
    release: (sessionId) => core.release(sessionId),
    forget: (sessionId) => core.forget(sessionId),
    async close() {
      await core.close();
      await pruning;
    },
  };
}
