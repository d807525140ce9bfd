import type { ToolCall } from "../../../contract/step.ts";
import type { Job, ReplyRules } from "../contract.ts";
import { parseBody } from "../fields.ts";
import { checkTools } from "../instruct.ts";
import { type Entry, toHistory } from "../to-history.ts";
import { type ChatBody, chatBody } from "./schema.ts";
import { toToolChoice, toTools } from "./to-tools.ts";

export interface ChatJob extends Job {
  /** Whether a stream's usage comes in a chunk of its own. */
  usageChunk: boolean;
}

export function toChatJob(json: unknown): ChatJob {
  const [body, unknownOptions] = parseBody(chatBody, json);
  const { tools, hosted } = toTools(body);
  const rules: ReplyRules = {
    stop: body.stop ?? undefined,
    maxTokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
    json: toJsonRule(body.response_format),
    toolChoice: toToolChoice(body),
    oneCallAtATime: body.parallel_tool_calls === false,
  };
  checkTools(tools, rules);
  const history = toHistory(body.messages.map(toEntry), "messages");
  return {
    request: { ...history, model: body.model, tools, thinking: body.reasoning_effort ?? undefined },
    rules,
    stream: body.stream ?? false,
    leftOut: [...unknownOptions, ...hosted],
    usageChunk: body.stream_options?.include_usage ?? false,
  };
}

function toJsonRule(format: ChatBody["response_format"]): ReplyRules["json"] {
  if (format?.type === "json_schema") return format.json_schema;
  return format?.type === "json_object" ? {} : undefined;
}

function toEntry(message: ChatBody["messages"][number]): Entry {
  switch (message.role) {
    case "system":
    case "developer":
      return { role: "system", content: message.content };
    case "user":
      return message;
    case "tool":
      return { role: "tool", callId: message.tool_call_id, content: message.content ?? [] };
    case "assistant": {
      // Past arguments are only ever restated as text, so they stay as they came, even if cut off.
      const calls = (message.tool_calls ?? []).map(
        ({ id, function: call }): ToolCall => ({ type: "tool-call", id, name: call.name, input: call.arguments }),
      );
      return { role: "assistant", content: [...(message.content ?? []), ...calls] };
    }
  }
}
