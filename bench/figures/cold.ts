// What a one-shot command costs, from the start of its process to its answer.
import { once } from "node:events";
import { join } from "node:path";
import { prepareWorkspace } from "../../src/backends/shared/workspace.ts";
import { type Figure, interleave, timed } from "../measure.ts";
import { DIST, printed, type Rig } from "../rig.ts";
import { DELTA, MODEL, PLAIN, promptFor } from "../work.ts";

/** Gives a function that runs the script in one home, so that the first round fills that side's caches. */
function timerOf(rig: Rig, args: string[]): () => Promise<number> {
  const env = rig.home();
  const folder = join(env.HOME, "project");
  prepareWorkspace(folder);
  return async () => {
    const child = rig.spawn(process.execPath, [...args, promptFor(PLAIN)], env, folder);
    const closed = once(child, "close");
    child.stdin.end();
    const time = await timed(() => printed(child, new RegExp(DELTA.trim())));
    await closed;
    return time;
  };
}

export const COLD_FIGURES: Record<string, Figure> = {
  "ask-cold": {
    title: "`anycursor ask`, start to answer",
    floor: "bare SDK script",
    unit: "ms",
    target: 1.05,
    measure(rig) {
      const ours = timerOf(rig, [join(DIST, "cli", "main.js"), "ask", "--model", MODEL]);
      const floor = timerOf(rig, [join(import.meta.dirname, "..", "bare-ask.mjs"), MODEL]);
      return interleave({ warmUps: 2, rounds: 61 }, { ours, floor });
    },
  },
};
