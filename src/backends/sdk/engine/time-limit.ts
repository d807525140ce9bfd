import { BridgeError } from "../../../contract/errors.ts";

const ANSWER_LIMIT_MS = 30_000;

/** Rejects as `stalled` if the answer is late. Most of the SDK's calls take no signal, and it does not time them out. */
export function withTimeLimit<Result>(answer: Promise<Result>, limitMs = ANSWER_LIMIT_MS): Promise<Result> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(reject, limitMs, new BridgeError("stalled", `no answer came in ${limitMs / 1000} s`));
  return Promise.race([answer, timeout]).finally(() => clearTimeout(timer));
}
