// Plays the model in the soak. It knows nothing but what the run was sent.
import type { Run } from "../../test/stand-in/index.ts";
import { answerTo, factsIn, lastOrderIn, state } from "./facts.ts";

const happened = new Set<string>();

export default async function model(run: Run): Promise<void> {
  const history = [...run.history.map(({ text }) => text), run.prompt].join("\n");
  const { fact, calls, width, event } = lastOrderIn(history);
  const rules = run.view.rule;
  const isDue = (name: typeof event): boolean => name === event && !happened.has(fact) && Boolean(happened.add(fact));

  if (isDue("drop-early")) return run.drop();
  let known = history;
  if (isDue("summarise")) {
    run.summarize(`${factsIn(history).map(state).join(" ")} ${run.prompt}`);
  }
  const wanted = Array.from({ length: calls }, (_, call) => `${fact}.${call}`);
  const missing = wanted.filter((result) => !history.includes(state(result)));
  while (missing.length > 0) {
    const results = run.callTools(missing.splice(0, width).map((filePath) => ({ name: "read", args: { filePath } })));
    if (isDue("drop-parked")) setTimeout(() => run.signal.aborted || run.drop(), 5);
    known += (await results).map(({ text }) => text).join("\n");
  }
  for (const word of answerTo(rules + known).split(/(?= )/)) {
    run.text(word);
    if (event === "linger") await run.sleep(2 ** 31 - 1);
    if (isDue("drop-late")) return run.sleep(20).then(() => run.drop());
  }
}
