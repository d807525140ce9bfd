import { complain, INTERRUPTED } from "./output.ts";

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

/** For what cannot be brought back. */
export async function mayDelete(what: string, yes = false): Promise<boolean> {
  if (yes) return true;
  if (canAsk()) return confirm(`Delete ${what}?`, false);
  complain(`There is no terminal to ask in. Add --yes to delete ${what}.`);
  return false;
}
