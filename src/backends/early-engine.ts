// A one-shot command starts the engine before it loads the bridge, so that the two load side by side.
import { BridgeError } from "../contract/errors.ts";
import { type Environment, findPaths } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";
import { chooseBackend, chooseKey } from "../registry/backends.ts";
import { type SpawnedEngine, spawnEngine } from "./sdk/engine-process.ts";

export type EarlyEngine = SpawnedEngine;

/** Give the result to a bridge with the same settings and environment. It is undefined if that one would need no engine. */
export function startEarlyEngine(settings: Settings, env: Environment): EarlyEngine | undefined {
  if (chooseBackend(settings, env)(chooseKey(env)) !== "sdk") return undefined;
  try {
    return spawnEngine({ env, paths: findPaths(env), http1: settings.http1, team: settings.team });
  } catch (error) {
    // The first step meets the same failure, and reports it.
    if (error instanceof BridgeError) return undefined;
    throw error;
  }
}
