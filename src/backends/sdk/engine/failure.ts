import { CursorSdkError } from "@cursor/sdk";
import { BridgeError } from "../../../contract/errors.ts";
import { errorCode } from "../../../system/files.ts";
import type { EngineFailure } from "../protocol.ts";
import { findProxyError } from "./proxy-error.ts";

const MAX_CAUSES = 5;

/** Describes whatever was thrown in the engine, for the host's process to classify. */
export function toFailure(thrown: unknown): EngineFailure {
  if (thrown instanceof BridgeError) {
    return { message: thrown.detail ?? "", known: { code: thrown.code, remedy: thrown.remedy } };
  }
  if (!(thrown instanceof Error)) return { message: String(thrown), fallback: "bug" };
  // "fetch failed" says nothing. What went wrong is at the end of its chain of causes.
  let root = thrown;
  for (let depth = 0; depth < MAX_CAUSES && root.cause instanceof Error; depth++) root = root.cause;
  const message = thrown.message.includes(root.message) ? thrown.message : `${thrown.message} (${root.message})`;
  const proxyFailure = toProxyFailure(message);
  if (proxyFailure) return proxyFailure;
  // The SDK wraps any exception that passes through it, our own included.
  if (thrown.name !== "NetworkError" && isProgrammingError(root))
    return { message, known: { code: "bug" }, stack: root.stack };
  if (!(thrown instanceof CursorSdkError)) return { message, fallback: "bug", stack: root.stack };
  const { name, code, status: httpStatus, requestId } = thrown;
  return { message, name, code, httpStatus, requestId };
}

export function toProxyFailure(sdkMessage = ""): EngineFailure | undefined {
  const message = findProxyError(sdkMessage);
  return message === undefined ? undefined : { message, known: { code: "proxy-failed" } };
}

/** `fetch` reports a network failure as a TypeError too, but then with a cause or a system's code. */
function isProgrammingError(error: Error): boolean {
  const code = errorCode(error);
  const isOfSuchClass = [TypeError, RangeError, ReferenceError].some((kind) => error instanceof kind);
  return isOfSuchClass && (typeof code !== "string" || code.startsWith("ERR_INVALID_ARG"));
}
