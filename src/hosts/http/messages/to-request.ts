import type { AssistantMessage, ContentPart, ThinkingLevel } from "../../../contract/step.ts";
import type { Job, ReplyRules } from "../contract.ts";
import { invalidField } from "../errors.ts";
import { parseBody, textPart } from "../fields.ts";
import { checkTools } from "../instruct.ts";
import { type Entry, toHistory } from "../to-history.ts";
import { type MessagesBody, messagesBody } from "./schema.ts";
import { toToolChoice, toTools } from "./to-tools.ts";

export interface MessagesJob extends Job {
  /** A client that did not ask for thinking expects its first block to be text. */
  showThinking: boolean;
}

type Message = MessagesBody["messages"][number];

/** Claude Code's note to Anthropic's billing, which it sends as a system block. */
const BILLING_NOTE = "x-anthropic-billing-header:";
const LEVEL_BY_BUDGET = [
  [16_384, "high"],
  [4096, "medium"],
  [0, "low"],
] as const;

export function toMessagesJob(json: unknown, { counting = false } = {}): MessagesJob {
  const [body, unknownOptions] = parseBody(messagesBody, json);
  if (!counting && body.messages.at(-1)?.role === "assistant") {
    throw invalidField("messages", "Cursor cannot continue a reply that is begun for it. End with a user message.");
  }
  const { tools, hosted } = toTools(body);
  const rules: ReplyRules = {
    stop: body.stop_sequences ?? undefined,
    maxTokens: body.max_tokens ?? undefined,
    json: body.output_config?.format ?? body.output_format ?? undefined,
    toolChoice: toToolChoice(body),
    oneCallAtATime: body.tool_choice?.disable_parallel_tool_use ?? false,
  };
  checkTools(tools, rules);
  const system = (body.system ?? []).filter(({ text }) => !text.startsWith(BILLING_NOTE));
  const history = toHistory([{ role: "system", content: system }, ...body.messages.flatMap(toEntries)], "messages");
  const { type = "disabled", display } = body.thinking ?? {};
  return {
    request: { ...history, model: body.model, tools, thinking: toThinkingLevel(body) },
    rules,
    stream: body.stream ?? false,
    leftOut: [...unknownOptions, ...hosted],
    showThinking: type !== "disabled" && display !== "omitted",
  };
}

function toThinkingLevel({ thinking, output_config: config, messages }: MessagesBody): ThinkingLevel | undefined {
  if (thinking?.type === "disabled") return "off";
  const efforts = messages.map((message) => (message.role === "system" ? message.output_config?.effort : undefined));
  const budget = thinking?.budget_tokens ?? -1;
  return efforts.findLast(Boolean) ?? config?.effort ?? LEVEL_BY_BUDGET.find(([least]) => budget >= least)?.[1];
}

function toEntries(message: Message): Entry[] {
  if (message.role === "user") return toUserEntries(message.content);
  if (message.role === "system") {
    return [{ role: "system", content: (message.content ?? []).filter((block) => block.type === "text") }];
  }
  const content = message.content.flatMap((block): AssistantMessage["content"] => {
    if (block.type === "tool_use") return [{ type: "tool-call", id: block.id, name: block.name, input: block.input }];
    return block.type === "text" ? [block] : [];
  });
  return [{ role: "assistant", content }];
}

/** One user message holds a step's results, and whatever was said beside them. */
function toUserEntries(blocks: Extract<Message, { role: "user" }>["content"]): Entry[] {
  const results: Entry[] = [];
  const said: ContentPart[] = [];
  for (const block of blocks) {
    if (block.type !== "tool_result") {
      said.push(block);
      continue;
    }
    const content = (block.content ?? []).map((part) =>
      part.type === "tool_reference" ? textPart(`Tool found: ${part.tool_name}`) : part,
    );
    results.push({ role: "tool", callId: block.tool_use_id, content, isError: block.is_error ?? false });
  }
  return [...results, { role: "user", content: said }];
}
