// Reads the CLI's `stream-json` output, in which each stretch of text comes as deltas and then once more as a whole.
import { z } from "zod";
import type { Usage } from "../../contract/step.ts";
import { attempt } from "../../system/files.ts";
import { readNativeCall } from "../shared/native-call.ts";
import { readToolEvent, type ToolNews } from "./read-tool-event.ts";

export type News =
  | ToolNews
  | { type: "text" | "thinking"; delta: string }
  | { type: "chat"; id: string }
  /** The CLI is sending the request anew, so whatever the model has done may be done again. */
  | { type: "restarted" }
  | { type: "done"; usage?: Usage }
  | { type: "error"; text: string }
  /** A line that is no event. */
  | { type: "plain"; text: string };

const count = z.number().nonnegative().catch(0);
const tokens = z
  .object({
    inputTokens: count,
    outputTokens: count,
    cacheReadTokens: count,
    cacheWriteTokens: count,
    reasoningTokens: count,
  })
  .transform(
    ({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens }): Usage => ({
      // Unlike the SDK's, this input count leaves out cached tokens.
      input: inputTokens + cacheReadTokens + cacheWriteTokens,
      output: outputTokens,
      cacheRead: cacheReadTokens,
      cacheWrite: cacheWriteTokens,
      reasoning: reasoningTokens,
    }),
  );

const knownEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("system"), subtype: z.literal("init"), session_id: z.string() }),
  z.object({
    type: z.literal("assistant"),
    message: z.object({ content: z.array(z.object({ text: z.string().catch("") })) }),
    timestamp_ms: z.number().nullish(),
    model_call_id: z.string().nullish(),
  }),
  z.object({ type: z.literal("thinking"), text: z.string().catch("") }),
  z.object({
    type: z.literal("tool_call"),
    subtype: z.string(),
    call_id: z.string().catch(""),
    tool_call: z.record(z.string(), z.unknown()),
  }),
  z.object({ type: z.literal("retry"), is_resume: z.boolean().optional().catch(undefined) }),
  z.object({ type: z.literal("interaction_query") }),
  z.object({
    type: z.literal("result"),
    is_error: z.boolean().catch(false),
    result: z.string().catch(""),
    usage: tokens.optional().catch(undefined),
  }),
]);
type KnownEvent = z.output<typeof knownEvent>;

export class StreamReader {
  /** The last that the model did was to close its answer, which is whole even if no `result` follows. */
  hasWholeAnswer = false;
  /** The deltas since the last repeat. */
  #stretch = "";
  /** A delta that equals all of them. Only the next event tells whether it is a repeat or real. */
  #held = "";
  #sawDeltas = false;
  #sawText = false;
  readonly #hasOwnTools: boolean;

  constructor(hasOwnTools = false) {
    this.#hasOwnTools = hasOwnTools;
  }

  read(line: string): News[] {
    const json = attempt((): unknown => JSON.parse(line));
    if (typeof json !== "object" || json === null) return [{ type: "plain", text: line }];
    const event = knownEvent.safeParse(json).data;
    if (!event) return [];
    if (event.type !== "retry" && event.type !== "interaction_query")
      return [...this.flush(), ...this.#translate(event)];
    // The repeat before these two looks just like a delta.
    this.#held = "";
    this.#stretch = "";
    return event.type === "retry" && event.is_resume === false ? [{ type: "restarted" }] : [];
  }

  /** Gives up what was held back, as real text. */
  flush(): News[] {
    const delta = this.#held;
    this.#held = "";
    this.#stretch += delta;
    return this.#text(delta);
  }

  #translate(event: Exclude<KnownEvent, { type: "retry" | "interaction_query" }>): News[] {
    this.hasWholeAnswer = false;
    switch (event.type) {
      case "system":
        return [{ type: "chat", id: event.session_id }];
      case "assistant":
        return this.#assistant(event);
      case "thinking":
        return event.text ? [{ type: "thinking", delta: event.text }] : [];
      case "tool_call": {
        const call = readNativeCall(event.call_id, event.tool_call, event.subtype === "completed");
        const news = readToolEvent(call, this.#hasOwnTools);
        return news ? [news] : [];
      }
      case "result":
        if (event.is_error) return [{ type: "error", text: event.result }];
        return [...this.#text(this.#sawText ? "" : event.result), { type: "done", usage: event.usage }];
    }
  }

  #assistant({ message, timestamp_ms, model_call_id }: KnownEvent & { type: "assistant" }): News[] {
    const text = message.content.map((part) => part.text).join("");
    if (typeof timestamp_ms !== "number" || model_call_id) {
      this.#stretch = "";
      this.hasWholeAnswer = this.#sawDeltas && !model_call_id;
      // A CLI that sends no deltas sends each stretch only once.
      return this.#text(this.#sawDeltas ? "" : text);
    }
    this.#sawDeltas = true;
    if (text === this.#stretch) {
      this.#held = text;
      return [];
    }
    this.#stretch += text;
    return this.#text(text);
  }

  #text(delta: string): News[] {
    this.#sawText ||= delta !== "";
    return delta ? [{ type: "text", delta }] : [];
  }
}
