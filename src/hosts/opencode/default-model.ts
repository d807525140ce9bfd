import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "@opencode-ai/plugin";
import { valueIn } from "../../system/files.ts";
import { type Environment, xdgFolder } from "../../system/paths.ts";

/**
 * Whether OpenCode would pick one of our models by itself, for want of any choice by the user. It goes by their ids,
 * and lands on a dear one with the larger context.
 */
export function wouldGuessModel(config: Config, provider: string, env: Environment): boolean {
  const state = join(xdgFolder(env, "STATE", "opencode"), "model.json");
  const hasPicked = valueIn(() => readFileSync(state, "utf8"), "recent", "0");
  return !hasPicked && Object.keys(config.provider ?? {}).every((id) => id === provider);
}
