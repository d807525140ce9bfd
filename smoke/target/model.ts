// The stand-in's answers to the scenes' prompts. It says the awaited word only if what it received is right.
import type { Run, Script } from "../../test/stand-in/index.ts";
import { PROJECT, PROMPTS } from "../scenes.ts";

const CANCEL_LIMIT_MS = 20_000;

async function runTool(run: Run): Promise<void> {
  run.text("I will run the script.");
  const { text, isError } = await run.callTool("bash", { command: "node sum.mjs", description: "Run the script" });
  const isRight = !isError && text.includes("sum 42");
  run.text(`The script printed: ${text.trim()}\n\n${isRight ? "FINISHED" : "That is not its result."}`);
}

/** It does not repeat the command's output, so only a card can show that. */
async function useOwnTools(run: Run): Promise<void> {
  await run.own.read("notes.txt");
  await run.own.write("notes.txt", PROJECT["notes.txt"].replace("draft", "final"));
  const output = await run.own.shell("node sum.mjs");
  run.text(output.includes("sum 42") ? "FINISHED" : "The command did not print its result.");
}

export function createModel(): Script {
  let endless: Run | undefined;

  /** Never ends by itself, so only an abort lets the scene go on. */
  async function count(run: Run): Promise<void> {
    endless = run;
    run.text("item 1, item 2, item 3, ");
    await run.ended;
  }

  async function wait(run: Run): Promise<void> {
    endless = run;
    await run.own.shell("node wait.mjs");
  }

  async function afterAbort(run: Run): Promise<void> {
    await Promise.race([endless?.ended, run.sleep(CANCEL_LIMIT_MS)]);
    const outcome = endless?.outcome;
    const wasStopped = outcome === "cancelled" || outcome === "client-closed";
    run.text(wasStopped ? "READY" : `The abort did not reach the service: that run is ${outcome}.`);
  }

  // The latest first, since a prompt may restate the turn before it.
  const answers: [string, Script][] = [
    ["Generate a title", (run) => run.text("Smoke test")],
    [PROMPTS.after, afterAbort],
    [PROMPTS.long, count],
    [PROMPTS.endless, wait],
    [PROMPTS.tool, runTool],
    [PROMPTS.cards, useOwnTools],
  ];
  return (run) => {
    const answer = answers.find(([prompt]) => run.prompt.includes(prompt))?.[1];
    return answer ? answer(run) : run.text(`The stand-in has no answer to: ${run.prompt}`);
  };
}
