// What the host process and the engine say to each other: a JSON object per line, on the engine's stdin and stdout.
import type { ErrorCode } from "../../contract/errors.ts";
import type { LogLevel, RunEvent, RunRequest, ToolResult } from "../../contract/ports.ts";

/** An error as it can cross a process boundary. */
export interface Failure {
  message: string;
  /** Set where the engine itself is the cause, or knows it. */
  verdict?: ErrorCode;
  /** The SDK's error class and code, where it gave them. */
  name?: string;
  code?: string;
}

export type AccountTask =
  | { kind: "identify" | "list-models"; apiKey?: string }
  | { kind: "browser-login"; remember: boolean }
  | { kind: "key-login"; apiKey: string }
  | { kind: "logout" };

/** A job is a run or an account task. */
export type Command =
  | { type: "account"; job: number; task: AccountTask }
  | { type: "start"; job: number; request: RunRequest }
  | { type: "answer"; job: number; callId: string; result: ToolResult }
  | { type: "steer"; job: number; text: string }
  | { type: "cancel"; job: number }
  | { type: "warm-up"; apiKey?: string }
  | { type: "ping" };

export type EngineEvent =
  | Exclude<RunEvent, { type: "failed" }>
  /** The run has heard a steer, and will say at its end whether it took it. */
  | { type: "steer-heard" }
  | { type: "failed"; failure: Failure }
  | { type: "cancelled" }
  | { type: "login-url"; url: string }
  | { type: "result"; value: unknown };

export type Report =
  | { type: "event"; job: number; event: EngineEvent }
  | { type: "log"; level: LogLevel; message: string }
  | { type: "pong" }
  /** The engine's last words before it exits. */
  | { type: "fatal"; message: string };

export const HTTP1_FLAG = "--http1";
