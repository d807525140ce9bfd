// The stand-in's answers to the scenes' prompts. It says the awaited word only if what it received is right.
import type { Run, Script } from "../../test/stand-in/index.ts";
import { PROJECT, PROMPTS, type Scene } from "../scenes/scene.ts";

const CANCEL_LIMIT_MS = 20_000;
/** One for the conversation, and one for a side chat. */
const MOST_TITLES = 2;

const TITLE = /Generate a (concise, single-line task )?title|Reply with only the title|Write the title/i;
const COMPACTION = /CONTEXT CHECKPOINT COMPACTION|create a detailed summary/;

/** Calls the shell tool of whichever host this is. */
function runCommand(run: Run, command: string): ReturnType<Run["callTool"]> {
  const description = "Run the script";
  const tools = {
    bash: { command, description },
    Bash: { command, description },
    shell: { command },
    // Codex asks the user only about a command that is to leave its sandbox.
    exec_command: { cmd: command, sandbox_permissions: "require_escalated", justification: description },
  };
  const [name = "bash", args] =
    Object.entries(tools).find(([each]) => run.tools.some((tool) => tool.name === each)) ?? [];
  return run.callTool(name, args);
}

async function passGate(run: Run): Promise<void> {
  const { text } = await runCommand(run, "node gate.mjs");
  run.text(text.includes("the gate is open") ? "OPENED" : `That is not the command's result: ${text}`);
}

const isTitle = ({ prompt }: Run): boolean => TITLE.test(prompt);

/** The names of the prompts that a run was sent, in their order. */
function promptsIn({ prompt }: Run): string[] {
  const sent = Object.entries(PROMPTS).filter(([, text]) => prompt.includes(text));
  const names = sent.sort(([, a], [, b]) => prompt.lastIndexOf(a) - prompt.lastIndexOf(b)).map(([name]) => name);
  return COMPACTION.test(prompt) ? [...names, "compact"] : names;
}

/** What is wrong with the runs that the scene cost, if anything. */
export function checkRuns(scene: Scene, runs: Run[]): string | undefined {
  const titles = runs.filter(isTitle).length;
  if (titles > MOST_TITLES) return `Titles took ${titles} runs.`;
  const turns = runs.filter((run) => !isTitle(run));
  const names = turns.map((run) => promptsIn(run).join("+") || JSON.stringify(run.prompt.slice(-100)));
  if (names.join() !== scene.runs.join())
    return `Cursor's runs were: ${names.join(", ")}. Expected: ${scene.runs.join(", ")}.`;
  const other = turns.find(({ model }) => model.id !== (scene.picks ?? "composer-2.5"));
  return other && `A run was on ${other.model.id}, which is not the model on the screen.`;
}

async function runTool(run: Run): Promise<void> {
  run.text("I will run the script.");
  const { text, isError } = await runCommand(run, "node sum.mjs");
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
    // Codex and Claude Code show only whole lines.
    run.text("item 1, item 2, item 3,\n\nitem 4,\n\n");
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

  const answers: Record<string, Script> = {
    tool: runTool,
    cards: useOwnTools,
    gated: passGate,
    long: count,
    endless: wait,
    silent: (run) => run.ended,
    after: afterAbort,
    compact: (run) => run.text("<summary>The user tried a few commands.</summary>"),
  };
  return (run) => {
    if (isTitle(run))
      return run.text(/JSON/.test(run.prompt + run.view.rule) ? '{"title":"Smoke test"}' : "Smoke test");
    // The last one, since a prompt may restate the turns before it. The others ask for their own name in capitals.
    const name = promptsIn(run).at(-1);
    if (name === undefined) return run.text(`The stand-in has no answer to: ${run.prompt}`);
    return answers[name] ? answers[name](run) : run.text(name.toUpperCase());
  };
}
