import { INTERRUPTED } from "./output.ts";

/** Questions go to stderr, so that stdout can be redirected. */
export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

export async function confirm(message: string, initialValue: boolean): Promise<boolean> {
  const prompts = await import("@clack/prompts");
  const answer = await prompts.confirm({ message, initialValue, output: process.stderr });
  if (prompts.isCancel(answer)) process.exitCode = INTERRUPTED;
  return answer === true;
}
