import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "@opencode-ai/plugin";
import { z } from "zod";
import { attempt } from "../../system/files.ts";
import { type Environment, homeOf } from "../../system/paths.ts";

const choices = z.object({ recent: z.array(z.unknown()).min(1) });

/**
 * Whether OpenCode would pick one of our models by itself, for want of any choice by the user. It goes by their ids,
 * and lands on a dear one with the larger context.
 */
export function wouldGuessModel(config: Config, provider: string, env: Environment): boolean {
  const state = join(env.XDG_STATE_HOME || join(homeOf(env), ".local", "state"), "opencode", "model.json");
  const hasPicked = attempt(() => choices.parse(JSON.parse(readFileSync(state, "utf8"))));
  return !hasPicked && Object.keys(config.provider ?? {}).every((id) => id === provider);
}
