// The process of a background task. It reads its assignment from stdin, answers with one line, and then does the work.
import { json as readJson } from "node:stream/consumers";
import { toBridgeError } from "../contract/errors.ts";
import type { Assignment, Receipt } from "./background.ts";
import type { Caller } from "./contract.ts";
import { isOpen, TaskStore } from "./task-store.ts";
import { openTurn, resumeTurn, runTurn } from "./turn.ts";
import { withCaller } from "./process-caller.ts";

function answer(receipt: Receipt): void {
  process.stdout.write(`${JSON.stringify(receipt)}\n`);
}

async function work(assignment: Assignment, caller: Caller): Promise<void> {
  if ("job" in assignment) {
    const turn = await openTurn(assignment.job, caller);
    answer({ handle: turn.task.handle });
    await runTurn(turn, caller);
    return;
  }
  // Another process may have been quicker to pick the run up.
  const task = new TaskStore(caller.env).tryToHold(assignment.resume);
  answer({ handle: assignment.resume });
  if (task && isOpen(task)) await resumeTurn(task, caller);
  else task?.release();
}

delete process.env.BUN_BE_BUN;
// The caller closes the pipe once it has read a line.
process.stdout.on("error", () => {});
try {
  const assignment = (await readJson(process.stdin)) as Assignment;
  const { client, session, settings, apiKey } = assignment;
  const folder = "job" in assignment ? assignment.job.folder : process.cwd();
  await withCaller({ folder, client, session, settings, apiKey }, (caller) => work(assignment, caller));
} catch (thrown) {
  const { code, detail, remedy } = toBridgeError(thrown);
  answer({ error: { code, detail, remedy } });
}
