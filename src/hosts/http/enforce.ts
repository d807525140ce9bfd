// Holds a step's events to the client's rules. A reply that breaks one is a failure, never an answer.
import { BridgeError } from "../../contract/errors.ts";
import type { Log } from "../../contract/ports.ts";
import type { AssistantMessage, Message, StepEvent, StepRequest, ToolCall, Usage } from "../../contract/step.ts";
import { estimateRequest, estimateTokens } from "../../contract/tokens.ts";
import { NO_USAGE } from "../../contract/usage.ts";
import { parseJson } from "../../system/files.ts";
import { textPart } from "./content.ts";
import { HttpError } from "./errors.ts";
import { instruct } from "./instruct.ts";
import type { Originals } from "./originals.ts";
import type { Job, ReplyEvent } from "./protocol.ts";
import { checkSchema } from "./schema-checker.ts";
import { TextCutter } from "./text-cutter.ts";

interface Dependencies {
  step: (request: StepRequest) => AsyncIterable<StepEvent>;
  originals: Originals;
  log: Log;
}

interface Outcome {
  /** The closing text as the model wrote it, if it was held back to be checked. */
  text: string;
  /** Set if the reply broke a rule, in which case the client has seen none of it. It continues "The model …". */
  problem?: string;
}

const FENCED = /^```(?:json)?[ \t]*\r?\n(.*)\n```$/is;

/** Closes with one `end`, or throws. A bad reply gets one chance to mend itself. Leaving early stops the run. */
export async function* enforce(job: Job, { step, originals, log }: Dependencies): AsyncGenerator<ReplyEvent> {
  const history = job.request.messages;
  const request = instruct({ ...job, request: { ...job.request, messages: originals.restore(history) } });
  let reply = new CheckedReply(job, log);
  let outcome = yield* reply.read(step(request));
  const hidden = outcome.problem ? correctionOf(outcome) : [];
  if (outcome.problem) {
    log("info", "the reply broke the client's rules, so the model is asked to correct it");
    reply = new CheckedReply(job, log);
    outcome = yield* reply.read(step({ ...request, messages: [...request.messages, ...hidden] }));
  }
  if (outcome.problem) throw rejected(outcome.problem);
  originals.note(history, reply.shown, { hidden, text: reply.wasUnfenced ? outcome.text : undefined });
}

function correctionOf({ text, problem }: Outcome): Message[] {
  const correction = `Your reply could not be used: you ${problem}. Give the corrected reply in full, and nothing else.`;
  return [
    { role: "assistant", content: [textPart(text)] },
    { role: "user", content: [textPart(correction)] },
  ];
}

/** It is not retryable, since each attempt costs quota and some clients would make many without telling the user. */
function rejected(problem: string): HttpError {
  const remedy = "Cursor cannot force it to comply. Change the request or the model, or try again in a minute.";
  return new HttpError("reply-rejected", `The model ${problem}. ${remedy}`);
}

class CheckedReply {
  /** Its JSON was taken out of a code fence. */
  wasUnfenced = false;
  readonly #job: Job;
  readonly #log: Log;
  readonly #cutter: TextCutter;
  readonly #calls: ToolCall[] = [];
  #hasSearched = false;
  /** Text that is shown only once the reply has passed its check. */
  #held = "";
  #shownText = "";
  #shownThinking = "";

  constructor(job: Job, log: Log) {
    this.#job = job;
    this.#log = log;
    this.#cutter = new TextCutter(job.rules);
  }

  async *read(events: AsyncIterable<StepEvent>): AsyncGenerator<ReplyEvent, Outcome> {
    let usage: Usage | undefined;
    for await (const event of events) {
      if (event.type === "failed") throw event.error;
      if (event.type === "end") {
        if (event.reason === "aborted") throw new BridgeError("closed");
        usage = event.usage;
      }
      // A `tool-start` is not passed on: these protocols cannot take back a call that the model abandons.
      if (event.type === "text") yield* this.#text(event.delta);
      else if (event.type === "thinking") yield this.#thinking(event.delta);
      else if (event.type === "tool-call") yield* this.#call(event);
      else if (event.type === "activity") yield* this.#activity(event);
      // A step with calls is read to its end, so that its run is parked.
      if (this.#cutter.cut && !this.#hasCalls) break;
    }
    return yield* this.#end(usage);
  }

  /** The reply as the client has it. */
  get shown(): AssistantMessage {
    return { role: "assistant", content: [textPart(this.#shownText), ...this.#calls] };
  }

  get #hasCalls(): boolean {
    return this.#calls.length > 0;
  }

  get #lacksRequiredTool(): boolean {
    return this.#job.rules.toolChoice?.mode === "required" && !this.#hasCalls && !this.#hasSearched;
  }

  #text(delta: string): ReplyEvent[] {
    this.#held += this.#cutter.push(delta);
    return this.#lacksRequiredTool || (this.#job.rules.json && !this.#hasCalls) ? [] : this.#release();
  }

  #thinking(delta: string): ReplyEvent {
    this.#shownThinking += delta;
    return { type: "thinking", delta };
  }

  #call(call: ToolCall): ReplyEvent[] {
    const { mode, names } = this.#job.rules.toolChoice ?? {};
    if (mode === "none" || (names && !names.includes(call.name))) {
      throw rejected(`called the tool ${JSON.stringify(call.name)}, which tool_choice rules out`);
    }
    this.#calls.push(call);
    this.#held += this.#cutter.flush();
    return [...this.#release(), { ...call, input: call.input ?? {} }];
  }

  #activity(event: Extract<StepEvent, { type: "activity" }>): ReplyEvent[] {
    // Thinking is the one place in these protocols that users see and that is no part of the answer.
    if (event.kind === "warning") return [this.#thinking(`anycursor: ${event.text}\n\n`)];
    if (event.kind !== "card") return [];
    const { kind, state, subject, sources = [] } = event.card;
    if (kind !== "web-search" || state === "running") return [];
    this.#hasSearched = true;
    return [{ type: "search", query: subject, failed: state === "failed", sources }];
  }

  async *#end(reported?: Usage): AsyncGenerator<ReplyEvent, Outcome> {
    this.#held += this.#cutter.flush();
    const text = this.#held;
    const ending = this.#hasCalls ? { reason: "tool-calls" as const } : (this.#cutter.cut ?? { reason: "stop" });
    if (ending.reason === "stop" || ending.reason === "stop-sequence") {
      if (this.#lacksRequiredTool) return { text, problem: "called no tool, although tool_choice requires one" };
      // The client would replace its history with nothing.
      if (this.#job.isCompaction && !this.#shownText.trim()) return { text, problem: "wrote no summary" };
      if (this.#job.rules.json) {
        this.#held = FENCED.exec(text.trim())?.[1] ?? text;
        this.wasUnfenced = this.#held !== text;
        const problem = await this.#checkJson(this.#held, this.#job.rules.json.schema);
        if (problem) return { text, problem };
      }
    }
    yield* this.#release();
    yield { type: "end", ...ending, usage: reported ?? this.#estimateUsage() };
    return { text };
  }

  async #checkJson(json: string, schema: object = { type: "object" }): Promise<string | undefined> {
    if (parseJson(json) === undefined) return "did not answer in JSON";
    const { violation, unchecked } = await checkSchema(schema, json);
    if (unchecked) this.#log("warn", "the reply is JSON, but its schema could not be applied", { why: unchecked });
    return violation && `wrote JSON that breaks the schema (${violation})`;
  }

  #release(): ReplyEvent[] {
    const delta = this.#held;
    this.#held = "";
    this.#shownText += delta;
    return delta ? [{ type: "text", delta }] : [];
  }

  /** Cursor reports a model call only once it is over. Clients read usage as the context's size, so zero misleads. */
  #estimateUsage(): Usage {
    const output = estimateRequest({ messages: [this.shown] }) + estimateTokens(this.#shownThinking);
    return { ...NO_USAGE, input: estimateRequest(this.#job.request), output };
  }
}
