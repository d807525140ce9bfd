// Reads the CLI's `stream-json` output. The text between two tool calls is a segment. Each segment comes as deltas,
// and then once more as a whole, which must be dropped.
import { z } from "zod";
import type { Usage } from "../../contract/step.ts";
import { isObject, parseJson } from "../../system/files.ts";
import { type CursorToolAccess, type ToolEvent, ToolReader } from "./tool-reader.ts";

export type CliEvent =
  | ToolEvent
  | { type: "text" | "thinking"; delta: string }
  /** `model` is a label, such as "Grok 4.7 256K High". */
  | { type: "chat"; id: string; model: string }
  /** The CLI has lost its connection. It sends the whole request again, or resumes after the last tool call. */
  | { type: "retry"; isResume: boolean }
  /** After a resume the model has said something other than before. The text that follows is the new version. */
  | { type: "reworded" }
  | { type: "search-refused" }
  | { type: "done"; usage?: Usage; requestId?: string }
  | { type: "error"; text: string; requestId?: string }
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
  z.object({
    type: z.literal("system"),
    subtype: z.literal("init"),
    session_id: z.string(),
    model: z.string().catch(""),
  }),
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
    call_id: z.string().optional().catch(undefined),
    tool_call: z.record(z.string(), z.unknown()),
  }),
  z.object({ type: z.literal("retry"), is_resume: z.boolean().optional().catch(undefined) }),
  z.object({ type: z.literal("interaction_query"), query: z.unknown().optional(), response: z.unknown().optional() }),
  z.object({
    type: z.literal("result"),
    is_error: z.boolean().catch(false),
    result: z.string().catch(""),
    request_id: z.string().optional().catch(undefined),
    usage: tokens.optional().catch(undefined),
  }),
]);
type KnownEvent = z.output<typeof knownEvent>;
const offeredPlan = z.object({ createPlanRequestQuery: z.object({ args: z.looseObject({ plan: z.string() }) }) });
const refusedSearch = z.object({ webSearchRequestResponse: z.object({ rejected: z.object({}) }) });

export class StreamReader {
  /** True if the last thing that the model did was to close its answer. */
  hasClosedAnswer = false;
  readonly #tools: ToolReader;
  /** The deltas since the last repeat, joined. */
  #segment = "";
  /** A delta that equals `#segment`. Only the next event tells whether it is a repeat or more text, as in "haha". */
  #held = "";
  /** The text passed on since the last tool call, which Cursor forgets when it resumes. */
  #unsaved = "";
  /** After a resume, the end of `#unsaved` that the model has not yet said again. */
  #toRepeat = "";
  /** The arguments of a plan that has so far come only as a query. A plan is the answer, so it must not be lost. */
  #unshownPlan?: object;
  #sawDeltas = false;
  #sawText = false;

  constructor(access: CursorToolAccess = "none") {
    this.#tools = new ToolReader(access);
  }

  /** The CLI is silent while a tool runs, and while the model awaits a command in the background. */
  get isToolRunning(): boolean {
    return this.#tools.isAnyRunning;
  }

  read(line: string): CliEvent[] {
    const json = parseJson(line);
    if (!isObject(json)) return [{ type: "plain", text: line }];
    const event = knownEvent.safeParse(json).data;
    if (!event) return [];
    // The repeat before these two events is marked just like a delta.
    if (event.type === "retry" || event.type === "interaction_query") this.#held = this.#segment = "";
    return [...this.flush(), ...this.#translate(event)];
  }

  /** Gives up the delta that was held back, as real text. */
  flush(): CliEvent[] {
    const delta = this.#held;
    this.#held = "";
    this.#segment += delta;
    return this.#text(delta);
  }

  #translate(event: KnownEvent): CliEvent[] {
    this.hasClosedAnswer = false;
    switch (event.type) {
      case "system":
        return [{ type: "chat", id: event.session_id, model: event.model }];
      case "assistant":
        return this.#assistant(event);
      case "thinking":
        return event.text ? [{ type: "thinking", delta: event.text }] : [];
      case "tool_call": {
        this.#unsaved = this.#toRepeat = "";
        const { call_id, tool_call, subtype } = event;
        const id = call_id ?? (typeof tool_call.toolCallId === "string" ? tool_call.toolCallId : "");
        return this.#toolCall(id, tool_call, subtype === "completed");
      }
      case "retry":
        if (event.is_resume) this.#toRepeat = this.#unsaved;
        return event.is_resume === undefined ? [] : [{ type: "retry", isResume: event.is_resume }];
      case "interaction_query":
        this.#unshownPlan = offeredPlan.safeParse(event.query).data?.createPlanRequestQuery.args ?? this.#unshownPlan;
        return refusedSearch.safeParse(event.response).success ? [{ type: "search-refused" }] : [];
      case "result": {
        const { result, usage, request_id: requestId } = event;
        if (event.is_error) return [{ type: "error", text: result, requestId }];
        const args = this.#unshownPlan;
        const plan = args ? this.#toolCall("plan", { createPlanToolCall: { args } }, true) : [];
        return [...this.#text(this.#sawText ? "" : result), ...plan, { type: "done", usage, requestId }];
      }
    }
  }

  #toolCall(id: string, toolCall: Record<string, unknown>, hasEnded: boolean): CliEvent[] {
    const event = this.#tools.read(id, toolCall, hasEnded);
    const call = event?.type === "cursor-tool" ? event.call : undefined;
    if (call?.tool === "createPlan" && call.state === "done") this.#unshownPlan = undefined;
    return event ? [event] : [];
  }

  #assistant({ message, timestamp_ms, model_call_id }: KnownEvent & { type: "assistant" }): CliEvent[] {
    const text = message.content.map((part) => part.text).join("");
    const isDelta = typeof timestamp_ms === "number" && !model_call_id;
    if (!isDelta) {
      this.#segment = "";
      this.hasClosedAnswer = this.#sawDeltas && !model_call_id;
      // A CLI that sends no deltas sends each segment only once.
      return this.#text(this.#sawDeltas ? "" : text);
    }
    this.#sawDeltas = true;
    if (text === this.#segment) {
      this.#held = text;
      return [];
    }
    this.#segment += text;
    return this.#text(text);
  }

  /** Passes text on, less whatever of it the host was given before a resume. */
  #text(text: string): CliEvent[] {
    const expected = this.#toRepeat;
    if (expected.startsWith(text)) {
      this.#toRepeat = expected.slice(text.length);
      return [];
    }
    this.#sawText = true;
    this.#toRepeat = "";
    if (expected) this.#unsaved = this.#unsaved.slice(0, -expected.length);
    this.#unsaved += text;
    if (text.startsWith(expected)) return [{ type: "text", delta: text.slice(expected.length) }];
    return [{ type: "reworded" }, { type: "text", delta: `\n\n${this.#unsaved}` }];
  }
}
