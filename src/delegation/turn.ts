import type { AssistantMessage, Message } from "../contract/step.ts";
import { type BridgeError, toBridgeError } from "../contract/errors.ts";
import { withoutControlCodes } from "../system/redact.ts";
import type { Front, Job, Outcome, Workplace } from "./contract.ts";
import type { HeldTask, TaskRecord } from "./task-store.ts";

const INSTRUCTIONS =
  "This task was delegated to you, and nobody can answer questions while you work. " +
  "End with a short report: what you found or changed, how you checked it, and what is left.";
const CUT_SHORT = "The work on this was cut short.";

type Ending = Pick<Outcome, "status" | "report" | "usage" | "error">;

/** Has Cursor work on the job, and adds the turn to the task's record. It never rejects. */
export async function playTurn(task: HeldTask, job: Job, place: Workplace, front: Front): Promise<Ending> {
  const { record } = task;
  const turn = { task: job.task, report: "", completed: false };
  const messages = [...record.turns.flatMap(toMessages), asUser(job.task)];
  const ending: Ending = { status: "cancelled", report: "" };
  const shown = new Set<string>();
  try {
    record.turns.push(turn);
    record.mode = job.mode;
    // Before Cursor hears of it, so that a follow-up after a kill matches what Cursor was sent.
    task.save();
    const request = {
      messages,
      model: job.model,
      cursorTools: job.mode,
      workspace: place.folder,
      sessionId: task.handle,
      instructions: [INSTRUCTIONS, place.advice].filter(Boolean).join("\n\n"),
    };
    for await (const event of front.step(request, front.signal)) {
      if (event.type === "text") turn.report += event.delta;
      if (event.type === "activity" && !shown.has(lineId(event))) {
        shown.add(lineId(event));
        front.progress(withoutControlCodes(event.text));
      }
      if (event.type === "end" || event.type === "failed") ending.usage = event.spend;
      if (event.type === "end") turn.completed = event.reason === "stop";
      if (event.type === "failed") throw event.error;
    }
    if (turn.completed) ending.status = "completed";
    // Only now, so that a misspelt model does not carry over.
    record.model = job.model;
  } catch (thrown) {
    Object.assign(ending, failure(toBridgeError(thrown)));
  }
  return { ...ending, report: turn.report.trim() };
}

export function failure({ code, message }: BridgeError): Pick<Outcome, "status" | "error"> {
  return { status: "failed", error: { code, message } };
}

/** A card comes at its start and at its end, mostly with the same words. */
function lineId({ text, card }: { text: string; card?: { id: string } }): string {
  return `${card?.id} ${text}`;
}

function toMessages({ task, report, completed }: TaskRecord["turns"][number]): Message[] {
  const content: AssistantMessage["content"] = report ? [{ type: "text", text: report }] : [];
  // With no reply between them, a restated task would read as a part of the new one, and be done twice.
  if (!completed || !report) content.push({ type: "text", text: completed ? "Done." : CUT_SHORT, transient: true });
  return [asUser(task), { role: "assistant", content }];
}

function asUser(text: string): Message {
  return { role: "user", content: [{ type: "text", text }] };
}
