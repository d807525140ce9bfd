// Holds a step's events to the client's rules. A reply that breaks one is a failure, never an answer.
import { z } from "zod";
import type { StepEvent, ToolCall, Usage } from "../../contract/step.ts";
import { BridgeError } from "../../contract/errors.ts";
import { NO_USAGE } from "../../contract/usage.ts";
import { estimateRequest, estimateTokens } from "../../contract/tokens.ts";
import { attempt } from "../../system/files.ts";
import type { Job, ReplyEvent, ReplyRules } from "./contract.ts";
import { HttpError } from "./errors.ts";
import { TextCutter } from "./text-cutter.ts";

const FENCED = /^```(?:json)?[ \t]*\r?\n(.*)\n```$/is;

/** Closes with one `end`, or throws. Leaving `events` early stops the run. */
export async function* enforce(events: AsyncIterable<StepEvent>, job: Job): AsyncGenerator<ReplyEvent> {
  const reply = new CheckedReply(job);
  for await (const event of events) {
    if (event.type === "failed") throw event.error;
    if (event.type === "end") {
      if (event.reason === "aborted") throw new BridgeError("closed");
      return yield* reply.end(event.usage);
    }
    // A `tool-start` is not passed on: these protocols cannot take back a call that the model abandons.
    if (event.type === "text") yield* reply.text(event.delta);
    else if (event.type === "thinking") yield* reply.thinking(event.delta);
    else if (event.type === "tool-call") yield* reply.call(event);
    if (reply.isCutShort) break;
  }
  yield* reply.end();
}

class CheckedReply {
  readonly #job: Job;
  readonly #cutter: TextCutter;
  #hasCalls = false;
  /** Text that is shown only once the reply has passed its check. */
  #unchecked = "";
  #output = "";

  constructor(job: Job) {
    this.#job = job;
    this.#cutter = new TextCutter(job.rules);
  }

  /** A step with calls is read to its end, so that its run is parked. */
  get isCutShort(): boolean {
    return this.#cutter.cut !== undefined && !this.#hasCalls;
  }

  text(delta: string): ReplyEvent[] {
    const { json, toolChoice } = this.#job.rules;
    this.#unchecked += this.#cutter.push(delta);
    return !this.#hasCalls && (json || toolChoice?.mode === "required") ? [] : this.#release();
  }

  thinking(delta: string): ReplyEvent[] {
    this.#output += delta;
    return [{ type: "thinking", delta }];
  }

  call(call: ToolCall): ReplyEvent[] {
    const { mode, names } = this.#job.rules.toolChoice ?? {};
    if (mode === "none" || (names && !names.includes(call.name))) {
      throw rejected(`called the tool ${JSON.stringify(call.name)}, which tool_choice rules out`);
    }
    this.#hasCalls = true;
    this.#output += JSON.stringify(call.input ?? {});
    this.#unchecked += this.#cutter.flush();
    return [...this.#release(), { ...call, input: call.input ?? {} }];
  }

  end(reported?: Usage): ReplyEvent[] {
    const { json, toolChoice } = this.#job.rules;
    this.#unchecked += this.#cutter.flush();
    const ending = this.#hasCalls ? { reason: "tool-calls" as const } : (this.#cutter.cut ?? { reason: "stop" });
    if (ending.reason === "stop" || ending.reason === "stop-sequence") {
      if (toolChoice?.mode === "required") throw rejected("called no tool, although tool_choice requires one");
      if (json) this.#unchecked = checkJson(this.#unchecked, json);
    }
    const text = this.#release();
    return [...text, { type: "end", ...ending, usage: reported ?? this.#estimateUsage() }];
  }

  #release(): ReplyEvent[] {
    const delta = this.#unchecked;
    this.#unchecked = "";
    this.#output += delta;
    return delta ? [{ type: "text", delta }] : [];
  }

  /** Cursor reports a model call only once it is over. Clients read usage as the context's size, so zero misleads. */
  #estimateUsage(): Usage {
    return { ...NO_USAGE, input: estimateRequest(this.#job.request), output: estimateTokens(this.#output) };
  }
}

/** Gives the JSON, out of its code fence if the model wrote one. */
function checkJson(text: string, { schema = { type: "object" } }: NonNullable<ReplyRules["json"]>): string {
  const json = FENCED.exec(text.trim())?.[1] ?? text;
  const value = attempt((): unknown => JSON.parse(json));
  if (value === undefined) throw rejected("did not answer in JSON");
  // zod cannot read every schema. With such a one, being JSON is all that is checked.
  const issue = attempt(() => z.fromJSONSchema(schema, { registry: z.registry() }).safeParse(value))?.error?.issues[0];
  if (!issue) return json;
  throw rejected(
    `wrote JSON that breaks the schema (${z.core.toDotPath(issue.path) || "top level"}: ${issue.message})`,
  );
}

/** Not marked retryable: each attempt costs quota, and Claude Code would make many, unseen. */
function rejected(problem: string): HttpError {
  const remedy = "Cursor cannot force it to comply. Send the request again, or choose another model.";
  return new HttpError("reply-rejected", `The model ${problem}. ${remedy}`);
}
