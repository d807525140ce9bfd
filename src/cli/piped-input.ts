import { once } from "node:events";
import { fstatSync } from "node:fs";
import { BridgeError } from "../contract/errors.ts";
import { tell } from "./output.ts";

const SILENT_SOCKET_MS = 2000;
/** About twice the text that the largest context window holds. */
const MAX_MEGABYTES = 8;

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
      tell("stdin is open but silent, so it was not read");
      stdin.destroy();
      return "";
    }
  }
  return readStandardInput();
}

/** Standard input as text. It must be UTF-8, unless it starts with a byte order mark, as PowerShell's output does. */
export async function readStandardInput(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_MEGABYTES * 1e6) {
      const remedy = "Pipe in only the part that matters, for example with head or grep.";
      throw new BridgeError("invalid-request", `more than ${MAX_MEGABYTES} MB was piped in`, { remedy });
    }
  }
  if (size === 0) return "";
  const { decodeText } = await import("../system/text.ts");
  const text = decodeText(Buffer.concat(chunks));
  if (text !== undefined && !text.includes("\0")) return text;
  const remedy = "If it is text, convert it first, for example with: iconv -f latin1 -t utf-8";
  throw new BridgeError("invalid-request", "what was piped in is not UTF-8 text", { remedy });
}
