// What the three protocols' translators have in common. Each turns a body into a Job, and ReplyEvents into a reply.
import type { StepRequest, ToolCall, Usage } from "../../contract/step.ts";
import type { HttpError } from "./errors.ts";

export interface ToolChoice {
  mode: "auto" | "none" | "required";
  /** The only tools that may be called. */
  names?: string[];
}

/** What a client may demand of a reply and Cursor has no option for. We ask the model, and check what comes. */
export interface ReplyRules {
  stop?: string[];
  maxTokens?: number;
  json?: { schema?: Record<string, unknown> };
  toolChoice?: ToolChoice;
  oneCallAtATime?: boolean;
}

export interface Job {
  request: StepRequest & { model: string };
  rules: ReplyRules;
  stream: boolean;
  /** The options and tools that Cursor is not given. */
  leftOut: string[];
}

export interface ReplyEnd {
  type: "end";
  reason: "stop" | "tool-calls" | "stop-sequence" | "length";
  stopSequence?: string;
  usage: Usage;
}

export type ReplyEvent = { type: "text" | "thinking"; delta: string } | ToolCall | ReplyEnd;

/** Builds one reply. All but `body` return server-sent events, which a client that does not stream never sees. */
export interface ReplyWriter {
  start(): string;
  write(event: ReplyEvent): string;
  keepAlive(): string;
  fail(error: HttpError): string;
  /** The whole reply, once `end` has been written. */
  body(): object;
}
