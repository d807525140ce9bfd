import { styleText } from "node:util";
import type { StepEvent } from "../contract/step.ts";
import { withoutControlCodes } from "../system/redact.ts";
import { CLEAR_LINE, tell } from "../terminal/output.ts";

/** Prints the answer on stdout and, where stderr is a terminal, progress and thinking there. */
export class AnswerPrinter {
  readonly #showAnswer: boolean;
  #isWaiting = true;
  /** The stream whose last line is unfinished. */
  #unfinished?: NodeJS.WriteStream;
  #answerIsUnfinished = false;

  constructor({ showAnswer }: { showAnswer: boolean }) {
    this.#showAnswer = showAnswer;
    if (process.stderr.isTTY) process.stderr.write(dim("Asking Cursor…"));
  }

  print(event: StepEvent): void {
    if (this.#isWaiting && process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
    this.#isWaiting = false;
    if (event.type === "text" && this.#showAnswer) {
      this.#write(process.stdout, event.delta);
      this.#answerIsUnfinished = !event.delta.endsWith("\n");
    } else if (event.type === "thinking" && process.stderr.isTTY) {
      this.#write(process.stderr, event.delta);
    } else if (event.type === "activity" && event.kind === "warning") {
      this.#finishLine();
      tell(event.text);
    } else if (event.type === "end" || event.type === "failed") {
      this.#finishLine();
      if (this.#answerIsUnfinished && !process.stdout.isTTY) process.stdout.write("\n");
    }
  }

  /** A pipe gets the answer byte for byte. A terminal gets it as text, on a line apart from the thinking. */
  #write(stream: NodeJS.WriteStream, delta: string): void {
    if (!stream.isTTY) return void stream.write(delta);
    if (this.#unfinished !== stream) this.#finishLine();
    const text = withoutControlCodes(delta);
    stream.write(stream === process.stderr ? dim(text) : text);
    this.#unfinished = text.endsWith("\n") ? undefined : stream;
  }

  #finishLine(): void {
    this.#unfinished?.write("\n");
    this.#unfinished = undefined;
  }
}

function dim(text: string): string {
  return styleText("dim", text, { stream: process.stderr });
}
