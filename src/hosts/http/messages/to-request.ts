import { type ContentPart, type ThinkingLevel, type ToolCall, textOf } from "../../../contract/step.ts";
import { isNote, textPart } from "../content.ts";
import { invalidField } from "../errors.ts";
import { parseBody, sortHosted } from "../fields.ts";
import { checkTools } from "../instruct.ts";
import type { HttpJob, ReplyRules } from "../protocol.ts";
import { type Entry, noteEntry, resultEntry, toHistory } from "../to-history.ts";
import { type ClientMessage, type MessagesBody, messagesBody } from "./schema.ts";
import { toToolChoice, toTools } from "./to-tools.ts";

export interface MessagesJob extends HttpJob {
  /** A client that did not ask for thinking expects its first block to be text. */
  showThinking: boolean;
}

interface Options {
  /** The `anthropic-beta` header. */
  betas?: string;
  /** The request only asks for a count of tokens. */
  counting?: boolean;
}

/** Claude Code's note to Anthropic's billing, which it sends as a system block. */
const BILLING_NOTE = "x-anthropic-billing-header:";
/** Claude Code takes `[1m]` off a model's name, and asks for this beta instead. */
const LARGE_WINDOW_BETA = "context-1m-";
/** Claude Code's result for a skill that it starts. The skill's text follows the step's results, with no mark of its own. */
const SKILL_RESULT = /^Launching skill[: ]/;
/** What else Claude Code itself puts after a step's results. */
const CLIENT_TEXT = /^(Tool loaded\.\s*$|\[Plan written by Claude)/;
const NO_SKILL = /^(<system-reminder>|\[Request interrupted by user|The user sent a new message)/;
const LEVEL_BY_BUDGET = [
  [16_384, "high"],
  [4096, "medium"],
  [0, "low"],
] as const;

export function toMessagesJob(json: unknown, { betas = "", counting = false }: Options = {}): MessagesJob {
  const [body, unknownOptions] = parseBody(messagesBody, json);
  const messages = body.messages.filter((message): message is ClientMessage => !isNote(message));
  const entries = body.messages.flatMap(toEntries);
  if (!counting && isPrefill(entries.at(-1))) {
    throw invalidField("messages", "Cursor cannot continue a reply that is begun for it. End with a user message.");
  }
  const { tools, hosted } = toTools(body, messages);
  const { webSearch, leftOut } = sortHosted(hosted);
  const rules: ReplyRules = {
    stop: body.stop_sequences ?? undefined,
    maxTokens: body.max_tokens ?? undefined,
    json: body.output_config?.format ?? body.output_format ?? undefined,
    toolChoice: toToolChoice(body, tools),
    oneCallAtATime: body.tool_choice?.disable_parallel_tool_use ?? false,
    webSearch,
  };
  checkTools(tools, rules);
  const system = body.system.filter((part) => part.type !== "text" || !part.text.startsWith(BILLING_NOTE));
  const { history, openingWorkspace, unread } = toHistory([{ role: "system", content: system }, ...entries], {
    messages: body.messages,
  });
  const { type = "disabled", display } = body.thinking ?? {};
  return {
    request: { ...history, model: body.model, tools, thinking: toThinkingLevel(body, messages) },
    openingWorkspace,
    rules,
    stream: body.stream ?? false,
    variant: { fast: body.speed === "fast", largeWindow: betas.includes(LARGE_WINDOW_BETA) },
    leftOut: [...unknownOptions, ...leftOut, ...unread],
    showThinking: type !== "disabled" && display !== "omitted",
  };
}

/** A closing assistant message asks the model to go on from its words. One without words asks for nothing. */
function isPrefill(last: Entry | undefined): boolean {
  if (last?.role !== "assistant") return false;
  return last.content.some((part) => part.type === "text" && !isNote(part) && part.text.trim() !== "");
}

function toThinkingLevel(
  { thinking, output_config }: MessagesBody,
  messages: ClientMessage[],
): ThinkingLevel | undefined {
  if (thinking?.type === "disabled") return "off";
  const efforts = messages.map((message) => (message.role === "system" ? message.output_config?.effort : undefined));
  const budget = thinking?.budget_tokens ?? -1;
  return efforts.findLast(Boolean) ?? output_config?.effort ?? LEVEL_BY_BUDGET.find(([least]) => budget >= least)?.[1];
}

function toEntries(message: MessagesBody["messages"][number]): Entry[] {
  if (isNote(message)) return [noteEntry(message)];
  if (message.role === "user") return toUserEntries(message.content);
  if (message.role === "system") {
    return [{ role: "system", content: message.content.filter((block) => block.type === "text") }];
  }
  const content = message.content.map((block): ContentPart | ToolCall =>
    block.type === "tool_use" ? { type: "tool-call", id: block.id, name: block.name, input: block.input } : block,
  );
  return [{ role: "assistant", content }];
}

/** One user message holds a step's results, and whatever was said beside them. */
function toUserEntries(blocks: Extract<ClientMessage, { role: "user" }>["content"]): Entry[] {
  const results: Entry[] = [];
  const said: ContentPart[] = [];
  for (const block of blocks) {
    if (block.type !== "tool_result") {
      said.push(block);
      continue;
    }
    const content = block.content.map((part) =>
      part.type === "tool_reference" ? textPart(`Tool found: ${part.tool_name}`) : part,
    );
    results.push(resultEntry(block.tool_use_id, content, block.is_error));
  }
  return [...results, { role: "user", content: results.length > 0 ? markClientText(said, results) : said }];
}

/**
 * Marks the text that Claude Code adds beside a step's results, so that it reaches the model with them. Unmarked text
 * counts as a message from the user, and gets an answer of its own if the model has finished before it arrives.
 */
function markClientText(said: ContentPart[], results: Entry[]): ContentPart[] {
  let skills = results.filter((entry) => entry.role === "tool" && SKILL_RESULT.test(textOf(entry.content))).length;
  return said.map((part) => {
    if (part.type !== "text" || NO_SKILL.test(part.text)) return part;
    return CLIENT_TEXT.test(part.text) || skills-- > 0 ? { ...part, transient: true } : part;
  });
}
