// Hosts' own compaction is off by default, which is only right if Cursor compacts in time.
import { failed, ok } from "./findings.ts";
import type { LiveCheck } from "./live-session.ts";
import { filler, user } from "./props.ts";

const PAGES_PER_WINDOW = 8;
/** A quarter more than the window, as a page's size in tokens is only an estimate. */
const MOST_PAGES = 10;
const REMEDY = 'Set "autoCompaction": true, so that your tool compacts instead, and please send us this report.';
/** How a request that is too large can be refused. After the second, the bridge restates a shortened history. */
const REFUSALS = new Set(["context-overflow", "request-rejected"]);

/** Each request pays again for the pages before it. */
export function estimateCompactionInput(window: number): number {
  return Math.ceil(((window / PAGES_PER_WINDOW) * MOST_PAGES * (MOST_PAGES + 1)) / 2);
}

export const compactionCheck: LiveCheck = {
  name: "Compaction",
  activity: "Filling the context window",
  async run(session) {
    const fullest = (): string => {
      const tokens = Math.max(0, ...session.seen("model-call-ended").map(({ usage }) => usage.input));
      return `${tokens.toLocaleString("en")} of ${session.window.toLocaleString("en")} tokens`;
    };
    const wasRefused = (): boolean => session.seen("failed").some(({ error }) => REFUSALS.has(error.code));
    for (let page = 1; page <= MOST_PAGES; page++) {
      const words = filler(Math.ceil(session.window / PAGES_PER_WINDOW));
      await session
        .step(user(`Page ${page} of my notes follows. Reply only with OK.\n\n${words}`))
        .catch((error: unknown) => {
          if (!wasRefused()) throw error;
        });
      if (wasRefused()) return failed(`Cursor refused to go on after ${fullest()}, without compacting`, REMEDY);
      if (session.seen("compacted").length > 0) return ok(`Cursor compacted after ${fullest()}`);
    }
    return failed(`Cursor was sent more than the window holds and did not compact; it counted ${fullest()}`, REMEDY);
  },
};
