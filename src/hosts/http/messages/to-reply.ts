import type { ToolCall, Usage } from "../../../contract/step.ts";
import { NO_USAGE, uncachedInput } from "../../../contract/usage.ts";
import type { ReplyEnd, ReplyEvent, ReplyWriter } from "../contract.ts";
import { type HttpError, toAnthropicError } from "../errors.ts";
import { namedEvent, newId } from "../wire.ts";
import type { MessagesJob } from "./to-request.ts";

const STOP_REASONS = {
  stop: "end_turn",
  "stop-sequence": "stop_sequence",
  "tool-calls": "tool_use",
  length: "max_tokens",
} satisfies Record<ReplyEnd["reason"], string>;

const BLOCKS = {
  text: (text: string) => ({ type: "text", text }),
  // Only Anthropic can sign thinking. Ours is never read back, since Cursor keeps its own.
  thinking: (thinking: string) => ({ type: "thinking", thinking, signature: "" }),
};

export class MessagesReply implements ReplyWriter {
  readonly #job: MessagesJob;
  readonly #id = newId("msg_");
  /** The finished blocks. */
  readonly #content: object[] = [];
  #open?: { kind: keyof typeof BLOCKS; text: string };
  #stop: object = { stop_reason: null, stop_sequence: null };
  #usage = toUsage(NO_USAGE);

  constructor(job: MessagesJob) {
    this.#job = job;
  }

  start(): string {
    return namedEvent("message_start", { message: this.body() });
  }

  write(event: ReplyEvent): string {
    if (event.type === "end") return this.#closeBlock() + this.#end(event);
    if (event.type === "tool-call") return this.#closeBlock() + this.#call(event);
    return event.type === "text" || this.#job.showThinking ? this.#delta(event.type, event.delta) : "";
  }

  keepAlive(): string {
    return namedEvent("ping");
  }

  fail(error: HttpError): string {
    return namedEvent("error", toAnthropicError(error));
  }

  body(): object {
    const head = { id: this.#id, type: "message", role: "assistant", model: this.#job.request.model };
    return { ...head, content: this.#content, ...this.#stop, usage: this.#usage };
  }

  #delta(kind: keyof typeof BLOCKS, delta: string): string {
    let events = "";
    if (this.#open?.kind !== kind) {
      events = this.#closeBlock() + this.#blockEvent("start", { content_block: BLOCKS[kind]("") });
      this.#open = { kind, text: "" };
    }
    this.#open.text += delta;
    return events + this.#blockEvent("delta", { delta: { type: `${kind}_delta`, [kind]: delta } });
  }

  #closeBlock(): string {
    const open = this.#open;
    this.#open = undefined;
    return open ? this.#finish(BLOCKS[open.kind](open.text)) : "";
  }

  #call({ id, name, input }: ToolCall): string {
    const block = { type: "tool_use", id, name, input };
    return (
      this.#blockEvent("start", { content_block: { ...block, input: {} } }) +
      this.#blockEvent("delta", { delta: { type: "input_json_delta", partial_json: JSON.stringify(input) } }) +
      this.#finish(block)
    );
  }

  #end({ reason, stopSequence, usage }: ReplyEnd): string {
    this.#stop = { stop_reason: STOP_REASONS[reason], stop_sequence: stopSequence ?? null };
    this.#usage = toUsage(usage);
    return namedEvent("message_delta", { delta: this.#stop, usage: this.#usage }) + namedEvent("message_stop");
  }

  #finish(block: object): string {
    return namedEvent("content_block_stop", { index: this.#content.push(block) - 1 });
  }

  #blockEvent(stage: "start" | "delta", fields: object): string {
    return namedEvent(`content_block_${stage}`, { index: this.#content.length, ...fields });
  }
}

function toUsage(usage: Usage): object {
  return {
    input_tokens: uncachedInput(usage),
    cache_read_input_tokens: usage.cacheRead,
    cache_creation_input_tokens: usage.cacheWrite,
    output_tokens: usage.output,
  };
}
