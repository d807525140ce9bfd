import { existsSync } from "node:fs";
import { join } from "node:path";
import { findCli } from "./find-cli.ts";
import { type Environment, homeOf } from "./paths.ts";
import type { Settings } from "./settings.ts";

export type BackendName = "sdk" | "cli";
export type BackendChoice = (apiKey: string | undefined) => BackendName;

/** Looks only at which files exist, so it costs a host's start nothing and notices a later sign-in. */
export function chooseBackend({ backend, cliPath }: Settings, env: Environment): BackendChoice {
  return (apiKey) => {
    if (backend !== "auto") return backend;
    if (apiKey || existsSync(join(homeOf(env), ".cursor", "sdk", "auth.json"))) return "sdk";
    // A `cliPath` that leads nowhere is to be reported, not passed over.
    return cliPath || findCli(undefined, env) ? "cli" : "sdk";
  };
}
