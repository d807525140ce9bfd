import type { ErrorCode } from "../../../contract/errors.ts";
import { errorCode } from "../../../system/files.ts";
import type { Failure } from "../protocol.ts";

/** A failure whose code the engine knows, so that the host need not read it from the wording. */
export class Verdict extends Error {
  readonly verdict: ErrorCode;

  constructor(verdict: ErrorCode, message = "") {
    super(message);
    this.verdict = verdict;
  }
}

export function toFailure(thrown: unknown): Failure {
  if (thrown instanceof Verdict) return { verdict: thrown.verdict, message: thrown.message };
  if (!(thrown instanceof Error)) return { message: String(thrown) };
  // "fetch failed" says nothing; what went wrong is at the end of its chain of causes.
  let root = thrown;
  for (let depth = 0; depth < 5 && root.cause instanceof Error; depth++) root = root.cause;
  const message = thrown.message.includes(root.message) ? thrown.message : `${thrown.message} (${root.message})`;
  const code = errorCode(thrown);
  return { message, name: thrown.name, code: typeof code === "string" ? code : undefined };
}
