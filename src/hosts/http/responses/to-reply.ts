import { z } from "zod";
import type { ToolCall, Usage } from "../../../contract/step.ts";
import type { ReplyEnd, ReplyEvent, ReplyWriter } from "../contract.ts";
import { type HttpError, toOpenAiError } from "../errors.ts";
import { namedEvent, newId, nowInSeconds } from "../wire.ts";
import { type Item, item as inputItem } from "./schema.ts";
import type { ResponsesJob } from "./to-request.ts";

type OutputItem = { id: string } & Record<string, unknown>;
type Status = "in_progress" | "completed" | "incomplete";

/** Text and thinking stream alike, under different names. */
const BLOCKS = {
  text: {
    idPrefix: "msg_",
    partEvent: "response.content_part",
    textEvent: "response.output_text",
    position: { content_index: 0 },
    extra: { logprobs: [] },
    part: (text: string) => ({ type: "output_text", text, annotations: [], logprobs: [] }),
    item: (content: object[], status: Status) => ({ type: "message", role: "assistant", status, content }),
  },
  thinking: {
    idPrefix: "rs_",
    partEvent: "response.reasoning_summary_part",
    textEvent: "response.reasoning_summary_text",
    position: { summary_index: 0 },
    extra: {},
    part: (text: string) => ({ type: "summary_text", text }),
    item: (summary: object[]) => ({ type: "reasoning", summary }),
  },
};

const CALLS = {
  function: { type: "function_call", idPrefix: "fc_", field: "arguments", event: "response.function_call_arguments" },
  custom: { type: "custom_tool_call", idPrefix: "ctc_", field: "input", event: "response.custom_tool_call_input" },
};

const freeform = z.object({ input: z.string() });

export class ResponsesReply implements ReplyWriter {
  readonly #job: ResponsesJob;
  readonly #keep: (id: string, output: Map<string, Item>) => void;
  readonly #id = newId("resp_");
  readonly #createdAt = nowInSeconds();
  /** The finished items. */
  readonly #output: OutputItem[] = [];
  #open?: { kind: keyof typeof BLOCKS; id: string; text: string };
  #outcome: object = { status: "in_progress" };
  #sequence = 0;

  /** `keep` is given a response that is to be stored, before the client hears that it is complete. */
  constructor(job: ResponsesJob, keep: (id: string, output: Map<string, Item>) => void) {
    this.#job = job;
    this.#keep = keep;
  }

  start(): string {
    const response = this.body();
    return this.#event("response.created", { response }) + this.#event("response.in_progress", { response });
  }

  write(event: ReplyEvent): string {
    if (event.type === "end") return this.#end(event);
    if (event.type === "tool-call") return this.#closeBlock() + this.#call(event);
    return this.#delta(event.type, event.delta);
  }

  /** Not a comment, which Codex's idle timer would not count. */
  keepAlive(): string {
    return this.#event("keepalive");
  }

  /** The official clients throw on the first event, and Codex reads the second. */
  fail(failure: HttpError): string {
    const { error } = toOpenAiError(failure);
    const { code, message, param } = error;
    this.#outcome = { status: "failed", error: { code, message } };
    return (
      this.#event("error", { code, message, param, error }) + this.#event("response.failed", { response: this.body() })
    );
  }

  body(): object {
    const head = { id: this.#id, object: "response", created_at: this.#createdAt, ...this.#job.echo };
    return { ...head, output: this.#output, error: null, incomplete_details: null, usage: null, ...this.#outcome };
  }

  #delta(kind: keyof typeof BLOCKS, delta: string): string {
    const block = BLOCKS[kind];
    let events = "";
    if (this.#open?.kind !== kind) {
      events += this.#closeBlock();
      const id = newId(block.idPrefix);
      this.#open = { kind, id, text: "" };
      events += this.#added({ id, ...block.item([], "in_progress") });
      events += this.#within(id, `${block.partEvent}.added`, { ...block.position, part: block.part("") });
    }
    this.#open.text += delta;
    return (
      events + this.#within(this.#open.id, `${block.textEvent}.delta`, { ...block.position, ...block.extra, delta })
    );
  }

  #closeBlock(status: Status = "completed"): string {
    if (!this.#open) return "";
    const { kind, id, text } = this.#open;
    this.#open = undefined;
    const block = BLOCKS[kind];
    const part = block.part(text);
    return (
      this.#within(id, `${block.textEvent}.done`, { ...block.position, ...block.extra, text }) +
      this.#within(id, `${block.partEvent}.done`, { ...block.position, part }) +
      this.#done({ id, ...block.item([part], status) })
    );
  }

  #call({ id: callId, name: flatName, input }: ToolCall): string {
    const { type: kind = "function", name = flatName, namespace } = this.#job.tools.get(flatName)?.origin ?? {};
    if (kind === "tool_search") {
      const item = {
        id: newId("ts_"),
        type: "tool_search_call",
        call_id: callId,
        execution: "client",
        arguments: input,
      };
      return this.#added({ ...item, status: "in_progress" }) + this.#done({ ...item, status: "completed" });
    }
    const { type, idPrefix, field, event } = CALLS[kind];
    // A freeform call of the wrong shape goes out as it is, and the client tells the model what is wrong.
    const text = (kind === "custom" ? freeform.safeParse(input).data?.input : undefined) ?? JSON.stringify(input);
    const item = { id: newId(idPrefix), type, call_id: callId, name, namespace };
    return (
      this.#added({ ...item, [field]: "", status: "in_progress" }) +
      this.#within(item.id, `${event}.delta`, { delta: text }) +
      this.#within(item.id, `${event}.done`, { name, [field]: text }) +
      this.#done({ ...item, [field]: text, status: "completed" })
    );
  }

  #end({ reason, usage }: ReplyEnd): string {
    const status = reason === "length" ? "incomplete" : "completed";
    const closing = this.#closeBlock(status);
    const details = reason === "length" ? { reason: "max_output_tokens" } : null;
    this.#outcome = { status, incomplete_details: details, usage: toUsage(usage) };
    if (this.#job.store) this.#keep(this.#id, new Map(this.#output.map((item) => [item.id, inputItem.parse(item)])));
    return closing + this.#event(`response.${status}`, { response: this.body() });
  }

  #added(item: OutputItem): string {
    return this.#event("response.output_item.added", { output_index: this.#output.length, item });
  }

  #within(itemId: string, type: string, fields: object): string {
    return this.#event(type, { item_id: itemId, output_index: this.#output.length, ...fields });
  }

  #done(item: OutputItem): string {
    return this.#event("response.output_item.done", { output_index: this.#output.push(item) - 1, item });
  }

  #event(type: string, fields: object = {}): string {
    return namedEvent(type, { sequence_number: this.#sequence++, ...fields });
  }
}

function toUsage({ input, output, cacheRead, cacheWrite, reasoning }: Usage): object {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  };
}
