import { withoutControlCodes } from "../../system/redact.ts";

/** Says why the command cannot go on, and makes it exit with 1. */
export function complain(message: string): void {
  process.stderr.write(`anycursor: ${withoutControlCodes(message)}\n`);
  process.exitCode = 1;
}

/** A reader such as `head` that has had enough is no failure. */
export function watchStdout(): void {
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") complain(`cannot write the output: ${error.message}`);
  });
}
