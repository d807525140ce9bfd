// The stand-in as a child process. It sends its URL, and then answers each message with a tally.
import { pathToFileURL } from "node:url";
import { type Script, startStandIn } from "../test/stand-in/index.ts";

export interface Tally {
  openRuns: number;
  /** The runs that have ended, by transport and outcome, as in "http/2.0 dropped". */
  ended: Record<string, number>;
  /** What the model has read for the first time, in the runs that have ended. */
  newBytes: number;
}

const { default: script }: { default: Script } = await import(pathToFileURL(process.argv[2] ?? "").href);
const ended: Tally["ended"] = {};
let newBytes = 0;
const standIn = await startStandIn({
  script,
  http2: (key) => key.endsWith("http2"),
  onRunEnd(run) {
    const kind = `${run.transport} ${run.outcome}`;
    ended[kind] = (ended[kind] ?? 0) + 1;
    newBytes += run.newBytes;
    // The stand-in records all for tests to look at, which is too much here.
    standIn.requests.splice(standIn.requests.indexOf(run), 1);
    standIn.calls.length = 0;
  },
});
process.on("message", () => process.send?.({ openRuns: standIn.openRuns().length, ended, newBytes } satisfies Tally));
process.on("disconnect", () => process.exit());
process.send?.(standIn.url);
