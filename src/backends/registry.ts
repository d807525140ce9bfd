// Which key and which backend a request uses. Only the existence of files is looked at, so this costs a host's start nothing.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { findCli } from "./cursor-agent/find-cli.ts";
import { type Environment, homeOf } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";

export type BackendName = "sdk" | "cli";
export type BackendChoice = (apiKey: string | undefined) => BackendName;

/** A host's or caller's key, else the environment's. With neither, a backend uses its own login. */
export function chooseKey(env: Environment, given?: string): string | undefined {
  return given?.trim() || env.CURSOR_API_KEY?.trim() || undefined;
}

/** Whether `anycursor login` has left its file, which only the SDK reads. */
export function hasSdkLogin(env: Environment): boolean {
  return existsSync(join(homeOf(env), ".cursor", "sdk", "auth.json"));
}

/** It looks anew each time, and so notices a later sign-in. */
export function chooseBackend({ backend, cliPath }: Settings, env: Environment): BackendChoice {
  return (apiKey) => {
    if (backend !== "auto") return backend;
    if (apiKey || hasSdkLogin(env)) return "sdk";
    // A `cliPath` that leads nowhere is to be reported, not passed over.
    return cliPath || findCli(undefined, env) ? "cli" : "sdk";
  };
}
