import type { Usage } from "../../../contract/step.ts";
import { estimateRequest } from "../../../contract/tokens.ts";
import { NO_USAGE, uncachedInput } from "../../../contract/usage.ts";
import type { HttpError } from "../errors.ts";
import type { ReplyEnd, ReplyEvent, ReplyWriter, SearchEvent } from "../protocol.ts";
import { namedEvent, newId } from "../wire.ts";
import type { MessagesJob } from "./to-request.ts";

const STOP_REASONS = {
  stop: "end_turn",
  "stop-sequence": "stop_sequence",
  "tool-calls": "tool_use",
  length: "max_tokens",
} satisfies Record<ReplyEnd["reason"], string>;

/**
 * Clients drop thinking that has no signature, send it back as text, or give up. Only Anthropic can make a real one, but
 * ours is never checked, since Cursor keeps its own thinking.
 */
const SIGNATURE = Buffer.from("anycursor: not signed by Anthropic").toString("base64");
const CALLER = { type: "direct" };

const BLOCKS = {
  text: (text: string) => ({ type: "text", text, citations: null }),
  thinking: (thinking: string) => ({ type: "thinking", thinking, signature: thinking && SIGNATURE }),
};

export function toAnthropicError(error: HttpError, requestId: string): object {
  // Claude Code compacts on this wording.
  const message = error.code === "context-overflow" ? `prompt is too long: ${error.message}` : error.message;
  // Anthropic's tool runner asks for a thread. Told no in this form, it sends the whole history instead.
  const details =
    error.field === "thread" ? { error_code: "thread_unsupported_request", unsupported: [error.field] } : undefined;
  return { type: "error", error: { type: error.type("api_error"), message, details }, request_id: requestId };
}

export class MessagesReply implements ReplyWriter {
  readonly #job: MessagesJob;
  readonly #requestId: string;
  readonly #id = newId("msg_");
  /** The finished blocks. */
  readonly #content: object[] = [];
  #open?: { kind: keyof typeof BLOCKS; text: string };
  #ending?: ReplyEnd;
  #searches = 0;

  constructor(job: MessagesJob, requestId: string) {
    this.#job = job;
    this.#requestId = requestId;
  }

  start(): string {
    return namedEvent("message_start", { message: this.body() });
  }

  write(event: ReplyEvent): string {
    switch (event.type) {
      case "text":
      case "thinking":
        return event.type === "text" || this.#job.showThinking ? this.#delta(event.type, event.delta) : "";
      case "tool-start":
        return this.#closeBlock();
      case "tool-call":
        return this.#closeBlock() + this.#call({ ...event, type: "tool_use" });
      case "search":
        return this.#closeBlock() + this.#search(event);
      case "end":
        return this.#closeBlock() + this.#end(event);
    }
  }

  keepAlive(): string {
    return namedEvent("ping");
  }

  fail(error: HttpError): string {
    return namedEvent("error", toAnthropicError(error, this.#requestId));
  }

  body(): object {
    const head = { id: this.#id, type: "message", role: "assistant", model: this.#job.request.model };
    const unused = { context_management: null, diagnostics: null };
    return { ...head, content: this.#content, ...this.#stop(), ...unused, usage: this.#usage() };
  }

  #delta(kind: keyof typeof BLOCKS, text: string): string {
    let events = "";
    if (this.#open?.kind !== kind) {
      events = this.#closeBlock() + this.#blockEvent("start", { content_block: BLOCKS[kind]("") });
      this.#open = { kind, text: "" };
    }
    this.#open.text += text;
    const delta =
      kind === "text"
        ? { type: "text_delta", text }
        : { type: "thinking_delta", thinking: text, estimated_tokens: null };
    return events + this.#blockEvent("delta", { delta });
  }

  #closeBlock(): string {
    if (!this.#open) return "";
    const { kind, text } = this.#open;
    this.#open = undefined;
    const delta = { type: "signature_delta", signature: SIGNATURE };
    return (kind === "thinking" ? this.#blockEvent("delta", { delta }) : "") + this.#finish(BLOCKS[kind](text));
  }

  #call(call: { type: string; id: string; name: string; input: unknown }): string {
    const block = { ...call, caller: CALLER };
    return (
      this.#blockEvent("start", { content_block: { ...block, input: {} } }) +
      this.#blockEvent("delta", { delta: { type: "input_json_delta", partial_json: JSON.stringify(call.input) } }) +
      this.#finish(block)
    );
  }

  #search({ query, failed, sources }: SearchEvent): string {
    this.#searches++;
    const id = newId("srvtoolu_");
    const content = failed
      ? { type: "web_search_tool_result_error", error_code: "unavailable" }
      : sources.map((source) => ({ type: "web_search_result", ...source, encrypted_content: "", page_age: null }));
    const result = { type: "web_search_tool_result", tool_use_id: id, caller: CALLER, content };
    return (
      this.#call({ type: "server_tool_use", id, name: "web_search", input: { query } }) +
      this.#blockEvent("start", { content_block: result }) +
      this.#finish(result)
    );
  }

  #end(ending: ReplyEnd): string {
    this.#ending = ending;
    const fields = { delta: this.#stop(), usage: this.#usage(), context_management: null };
    return namedEvent("message_delta", fields) + namedEvent("message_stop");
  }

  #stop(): object {
    return {
      stop_reason: this.#ending ? STOP_REASONS[this.#ending.reason] : null,
      stop_sequence: this.#ending?.stopSequence ?? null,
      stop_details: null,
      container: null,
    };
  }

  /** Some clients read the input's size only from the start of a stream, where it can only be an estimate. */
  #usage(): object {
    const usage: Usage = this.#ending?.usage ?? { ...NO_USAGE, input: estimateRequest(this.#job.request) };
    return {
      input_tokens: uncachedInput(usage),
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
      output_tokens: usage.output,
      output_tokens_details: { thinking_tokens: usage.reasoning },
      server_tool_use: { web_search_requests: this.#searches, web_fetch_requests: 0 },
      cache_creation: null,
      fallback_credit: null,
      inference_geo: null,
      iterations: null,
      service_tier: null,
      speed: null,
    };
  }

  #finish(block: object): string {
    return namedEvent("content_block_stop", { index: this.#content.push(block) - 1 });
  }

  #blockEvent(stage: "start" | "delta", fields: object): string {
    return namedEvent(`content_block_${stage}`, { index: this.#content.length, ...fields });
  }
}
