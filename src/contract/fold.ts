import type { AssistantMessage, EndEvent, StepEvent } from "./step.ts";
import { BridgeError } from "./errors.ts";

export interface StepResult extends Omit<EndEvent, "type"> {
  /** Ready to be appended to the history. */
  message: AssistantMessage;
  text: string;
}

/** Reads a step to its end. Rejects with the step's `BridgeError` if it failed. */
export async function fold(events: AsyncIterable<StepEvent>): Promise<StepResult> {
  const content: AssistantMessage["content"] = [];
  let text = "";
  for await (const event of events) {
    if (event.type === "failed") throw event.error;
    if (event.type === "end") {
      const { type: _, ...end } = event;
      return {
        ...end,
        text,
        message: { role: "assistant", content: text ? [{ type: "text", text }, ...content] : content },
      };
    }
    if (event.type === "text") text += event.delta;
    if (event.type === "tool-call") content.push(event);
  }
  throw new BridgeError("bug", "a step closed without a final event");
}
