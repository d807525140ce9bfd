// Plays the model in the soak. It knows nothing but what is in its view.
import type { Run } from "../../test/stand-in/index.ts";
import { answerTo, factsIn, lastOrderIn, state, toMessage } from "./facts.ts";

const happened = new Set<string>();
/** Seven has no factor in common with the number of doors, or of twists. */
const CHECKPOINTS = ["current", "current", "current", "current", "lagging", "final", "unreadable"] as const;

export default async function model(run: Run): Promise<void> {
  const { fact, calls, width, event } = lastOrderIn(run.view.text);
  run.habits.checkpoints = CHECKPOINTS[Number.parseInt(fact) % CHECKPOINTS.length] ?? "current";
  const isDue = (name: typeof event): boolean => name === event && !happened.has(fact) && Boolean(happened.add(fact));

  if (isDue("drop-early")) return run.drop();
  if (isDue("summarise")) {
    // A summary need not keep a note about the instructions.
    const kept = factsIn(run.view.text).filter((each) => !each.includes("rule"));
    run.summarize(`${kept.map(state).join(" ")} ${toMessage({ fact, calls, width })}`);
  }
  const wanted = Array.from({ length: calls }, (_, call) => `${fact}.${call}`);
  const missing = wanted.filter((result) => !run.view.text.includes(state(result)));
  while (missing.length > 0) {
    const results = run.callTools(missing.splice(0, width).map((filePath) => ({ name: "read", args: { filePath } })));
    if (isDue("drop-parked")) setTimeout(() => run.signal.aborted || run.drop(), 5);
    await results;
  }
  for (const word of answerTo(run.view.text).split(/(?= )/)) {
    run.text(word);
    if (event === "linger") await run.sleep(2 ** 31 - 1);
    if (isDue("drop-late")) return run.sleep(20).then(() => run.drop());
  }
}
