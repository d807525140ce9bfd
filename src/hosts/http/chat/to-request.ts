import { isNote } from "../content.ts";
import { NO_PARAMETERS, parseBody, sortHosted } from "../fields.ts";
import { checkTools } from "../instruct.ts";
import { freeformTool, isFastTier } from "../openai.ts";
import type { ClientTool, HttpJob, ReplyRules, ToolChoice } from "../protocol.ts";
import { type Entry, noteEntry, resultEntry, toHistory } from "../to-history.ts";
import { type ChatBody, chatBody, type ChatNamedTool } from "./schema.ts";

export interface ChatJob extends HttpJob {
  /** Whether a stream's usage comes in a chunk of its own. */
  usageChunk: boolean;
  /** The names of the tools that take raw text. */
  freeformTools: Set<string>;
}

export function toChatJob(json: unknown): ChatJob {
  const [body, unknownOptions] = parseBody(chatBody, json);
  const declared = body.tools ?? [];
  const tools = declared.flatMap(toTool);
  const hosted = sortHosted(declared.filter((tool) => tool.type === "hosted"));
  const rules: ReplyRules = {
    stop: body.stop ?? undefined,
    maxTokens: body.max_completion_tokens ?? body.max_tokens ?? undefined,
    json: toJsonRule(body.response_format),
    toolChoice: toToolChoice(body.tool_choice),
    oneCallAtATime: body.parallel_tool_calls === false,
    webSearch: body.web_search_options ? {} : hosted.webSearch,
  };
  checkTools(tools, rules);
  const { history, openingWorkspace, unread } = toHistory(body.messages.map(toEntry), { messages: body.messages });
  return {
    request: { ...history, model: body.model, tools, thinking: body.reasoning_effort ?? undefined },
    openingWorkspace,
    rules,
    stream: body.stream ?? false,
    variant: { fast: isFastTier(body.service_tier) },
    leftOut: [...unknownOptions, ...hosted.leftOut, ...unread],
    usageChunk: body.stream_options?.include_usage ?? false,
    freeformTools: new Set(declared.flatMap((tool) => (tool.type === "custom" ? tool.custom.name : []))),
  };
}

function toTool(tool: NonNullable<ChatBody["tools"]>[number]): ClientTool | [] {
  if (tool.type === "hosted") return [];
  if (tool.type === "custom")
    return freeformTool(tool.custom.name, [tool.custom.description], tool.custom.format?.grammar);
  const { name, description, parameters, strict } = tool.function;
  return { name, description: description ?? undefined, inputSchema: parameters ?? NO_PARAMETERS, strict };
}

function toToolChoice(choice: ChatBody["tool_choice"]): ToolChoice {
  const nameOf = (tool: ChatNamedTool): string => (tool.type === "custom" ? tool.custom : tool.function).name;
  if (choice?.type === "function" || choice?.type === "custom") return { mode: "required", names: [nameOf(choice)] };
  if (choice?.type !== "allowed_tools") return { mode: choice?.type ?? "auto" };
  return { mode: choice.allowed_tools.mode, names: choice.allowed_tools.tools.map(nameOf) };
}

function toJsonRule(format: ChatBody["response_format"]): ReplyRules["json"] {
  if (format?.type === "json_schema") return format.json_schema;
  return format?.type === "json_object" ? {} : undefined;
}

function toEntry(message: ChatBody["messages"][number]): Entry {
  if (isNote(message)) return noteEntry(message);
  switch (message.role) {
    case "system":
    case "developer":
      return { role: "system", content: message.content };
    case "user":
      return { role: "user", content: message.content };
    case "tool":
    case "function":
      return resultEntry(message.tool_call_id, message.content);
    case "assistant":
      return { role: "assistant", content: [...message.content, ...message.function_call, ...message.tool_calls] };
  }
}
