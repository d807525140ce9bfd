import type { StepEvent, ThinkingLevel } from "../core/contract.ts";
import { BridgeError } from "../core/errors.ts";
import { fold } from "../core/fold.ts";
import { createBridge } from "../index.ts";
import { AnswerPrinter } from "./answer-printer.ts";
import { INTERRUPTED } from "./output.ts";
import { readPipedInput } from "./piped-input.ts";

export interface AskOptions {
  model?: string;
  thinking?: ThinkingLevel;
  json?: boolean;
}

export async function ask(argument: string, { model, thinking, json = false }: AskOptions): Promise<void> {
  const piped = await readPipedInput({ optional: argument.trim() !== "" });
  const text = [argument, piped].filter((part) => part.trim()).join("\n\n");
  if (!text) {
    const remedy = 'Give one as an argument or pipe it in: anycursor ask "What is a monad?"';
    throw new BridgeError("invalid-request", "there is no prompt", { remedy });
  }

  const stop = new AbortController();
  process.once("SIGINT", () => {
    process.exitCode = INTERRUPTED;
    stop.abort();
  });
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
