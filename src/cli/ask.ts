import type { HostBridge } from "../bridge.ts";
import type { StepEvent, ThinkingLevel } from "../contract/step.ts";
import { fold } from "../contract/fold.ts";
import { AnswerPrinter } from "./answer-printer.ts";
import { printJson } from "../terminal/output.ts";
import { readPrompt } from "./piped-input.ts";
import { abortOnInterrupt } from "../terminal/signals.ts";
import { withBridge } from "./with-bridge.ts";

export interface AskOptions {
  model?: string;
  thinking?: ThinkingLevel;
  json?: boolean;
}

export async function ask(argument: string, { model, thinking, json = false }: AskOptions): Promise<void> {
  const text = await readPrompt(argument, "prompt", 'anycursor ask "What is a monad?"');
  const stop = abortOnInterrupt();
  process.stdout.on("error", () => stop.abort());

  const answer = async (bridge: HostBridge): Promise<void> => {
    const printer = new AnswerPrinter({ showAnswer: !json });
    const events = bridge.step(
      { model, thinking, purpose: "aside", messages: [{ role: "user", content: [{ type: "text", text }] }] },
      stop.signal,
      { client: "ask", project: process.cwd() },
    );
    const result = await fold(printing(events, printer));
    if (json && result.reason === "stop") printJson({ text: result.text, usage: result.spend }, { oneLine: true });
  };
  await withBridge(answer, { callsCursor: true });
}

async function* printing(events: AsyncIterable<StepEvent>, printer: AnswerPrinter): AsyncGenerator<StepEvent> {
  for await (const event of events) {
    printer.print(event);
    yield event;
  }
}
