import { once } from "node:events";
import { fstatSync } from "node:fs";
import { text as readAll } from "node:stream/consumers";
import { BridgeError } from "../contract/errors.ts";

const SILENT_SOCKET_MS = 2000;

/** The argument, followed by what was piped in. `noun` and `example` are for the error when both are empty. */
export async function readPrompt(argument: string, noun: string, example: string): Promise<string> {
  const piped = await readPipedInput({ optional: argument.trim() !== "" });
  const text = [argument, piped].filter((part) => part.trim()).join("\n\n");
  if (text) return text;
  const remedy = `Give one as an argument or pipe it in: ${example}`;
  throw new BridgeError("invalid-request", `there is no ${noun}`, { remedy });
}

/**
 * What was piped in, if anything. A shell's pipe is read to its end, however slow. But a program that starts us
 * often gives us a socket and never closes it, so where the input is `optional`, a silent one is given up on.
 */
async function readPipedInput({ optional }: { optional: boolean }): Promise<string> {
  const { stdin } = process;
  if (stdin.isTTY) return "";
  if (optional && fstatSync(stdin.fd).isSocket()) {
    try {
      await once(stdin, "readable", { signal: AbortSignal.timeout(SILENT_SOCKET_MS) });
    } catch {
      process.stderr.write("anycursor: stdin is open but silent, so it was not read\n");
      stdin.destroy();
      return "";
    }
  }
  return readAll(stdin);
}
