import type { StepEvent, ThinkingLevel } from "../contract/step.ts";
import { fold } from "../contract/fold.ts";
import { createBridge } from "../index.ts";
import { AnswerPrinter } from "./answer-printer.ts";
import { readPrompt } from "./piped-input.ts";
import { abortOnInterrupt } from "./stop-signal.ts";

export interface AskOptions {
  model?: string;
  thinking?: ThinkingLevel;
  json?: boolean;
}

export async function ask(argument: string, { model, thinking, json = false }: AskOptions): Promise<void> {
  const text = await readPrompt(argument, "prompt", 'anycursor ask "What is a monad?"');
  const stop = abortOnInterrupt();
  process.stdout.on("error", () => stop.abort());

  const bridge = createBridge();
  const printer = new AnswerPrinter({ showAnswer: !json });
  try {
    const events = bridge.step(
      { model, thinking, purpose: "aside", messages: [{ role: "user", content: [{ type: "text", text }] }] },
      stop.signal,
    );
    const result = await fold(printing(events, printer));
    if (json && result.reason === "stop")
      process.stdout.write(`${JSON.stringify({ text: result.text, usage: result.spend })}\n`);
  } finally {
    await bridge.close();
  }
}

async function* printing(events: AsyncIterable<StepEvent>, printer: AnswerPrinter): AsyncGenerator<StepEvent> {
  for await (const event of events) {
    printer.print(event);
    yield event;
  }
}
