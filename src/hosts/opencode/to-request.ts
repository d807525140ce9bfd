import type {
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
} from "@ai-sdk/provider";
import { NOTE_START } from "../../contract/cards.ts";
import {
  type AssistantMessage,
  type ContentPart,
  type Message,
  type HostRequest,
  THINKING_LEVELS,
  type Tool,
  type ToolMessage,
} from "../../contract/step.ts";
import { attachmentPart, missingAttachment } from "../attachment.ts";
import { PROVIDER_ID } from "../provider.ts";
import type { RequestLabels } from "./labels.ts";

type PartsOf<Role> = Extract<LanguageModelV3Message, { role: Role }>["content"];

const REMINDER = "<system-reminder>";
/** A message that OpenCode 2 wrote itself, about plan mode, the date, or changed instructions or tools. */
const HOST_MESSAGE = /^<(system-reminder|system-update)>\n.*\n<\/\1>$/s;
const TOOL_MEDIA = "Attached media from tool result:";
const STEP_LIMIT = "CRITICAL - MAXIMUM STEPS REACHED";
const MEDIA_READ = ["Image read successfully", "PDF read successfully"];

export function toRequest(call: LanguageModelV3CallOptions, { sessionId, purpose }: RequestLabels): HostRequest {
  const { level, failedCalls } = call.providerOptions?.[PROVIDER_ID] ?? {};
  const system = call.prompt.flatMap((message) => (message.role === "system" ? [message.content] : []));
  if (call.responseFormat?.type === "json") {
    system.push(
      `Answer with JSON alone, with no code fence. Its schema: ${JSON.stringify(call.responseFormat.schema ?? {})}`,
    );
  }
  return {
    sessionId,
    thinking: THINKING_LEVELS.find((known) => known === level),
    purpose,
    instructions: system.join("\n\n"),
    // OpenCode offers its tools with a side request, but would not run them.
    tools: purpose === "side-request" || call.toolChoice?.type === "none" ? [] : toTools(call.tools),
    messages: toMessages(call.prompt, new Set(Array.isArray(failedCalls) ? failedCalls : [])),
  };
}

function toTools(tools: LanguageModelV3CallOptions["tools"] = []): Tool[] {
  return tools.flatMap((tool) =>
    tool.type === "function"
      ? [{ name: tool.name, description: tool.description, inputSchema: { ...tool.inputSchema } }]
      : [],
  );
}

/** OpenCode 2 passes a failed call's result as plain text, so one of our hooks lists those calls in `failedCalls`. */
function toMessages(prompt: LanguageModelV3Message[], failedCalls: Set<unknown>): Message[] {
  const messages: Message[] = [];
  for (const message of prompt) {
    if (message.role === "assistant") {
      messages.push(toAssistant(message.content, message === prompt.at(-1)));
    } else if (message.role === "tool") {
      for (const part of message.content) {
        if (part.type !== "tool-result") continue;
        const result: ToolMessage = { role: "tool", callId: part.toolCallId, ...toResult(part.output) };
        messages.push(failedCalls.has(part.toolCallId) ? { ...result, isError: true } : result);
      }
    } else if (message.role === "user") {
      const content = toUserContent(message.content);
      const [first, ...media] = content;
      const isToolMedia = messages.at(-1)?.role === "tool" && first?.type === "text" && first.text === TOOL_MEDIA;
      if (isToolMedia) returnMedia(messages, media);
      else messages.push({ role: "user", content });
    }
  }
  return messages;
}

function toUserContent(parts: PartsOf<"user">): ContentPart[] {
  return parts.map((part, index) => {
    if (part.type === "file") return toAttachment(part);
    // OpenCode 1 adds reminders after what the user wrote, and moves them to each new message.
    const isReminder = index > 0 && part.text.trimStart().startsWith(REMINDER);
    return { type: "text", text: part.text, transient: isReminder || HOST_MESSAGE.test(part.text) };
  });
}

function toAssistant(parts: PartsOf<"assistant">, isLast: boolean): Message {
  const content = parts.flatMap((part): AssistantMessage["content"] => {
    if (part.type === "text") return [{ type: "text", text: part.text, transient: part.text.startsWith(NOTE_START) }];
    if (part.type !== "tool-call" || part.providerExecuted) return [];
    return [{ type: "tool-call", id: part.toolCallId, name: part.toolName, input: part.input }];
  });
  const [first] = content;
  // At an agent's step limit, OpenCode adds an instruction as if the model had written it, for one request only.
  const isInstruction = isLast && first?.type === "text" && first.text.startsWith(STEP_LIMIT);
  return isInstruction ? { role: "user", content: [{ ...first, transient: true }] } : { role: "assistant", content };
}

/** OpenCode moves a step's images and PDFs out of its tool results, in order, without saying which came from where. */
function returnMedia(messages: Message[], media: ContentPart[]): void {
  const results = messages
    .slice(messages.findLastIndex((message) => message.role !== "tool") + 1)
    .filter((message) => message.role === "tool");
  const readers = results.filter(({ content }) =>
    content.some((part) => part.type === "text" && MEDIA_READ.includes(part.text)),
  );
  if (readers.length === media.length) {
    for (const [index, reader] of readers.entries()) reader.content.push(...media.slice(index, index + 1));
    return;
  }
  const note = results.length > 1 ? [text("The attachments below come from this group of calls, in order.")] : [];
  results.at(-1)?.content.push(...note, ...media);
}

function toResult(output: LanguageModelV3ToolResultOutput): Pick<ToolMessage, "content" | "isError"> {
  switch (output.type) {
    case "text":
    case "error-text":
      return { content: [text(output.value)], isError: output.type === "error-text" };
    case "json":
    case "error-json":
      return { content: [text(JSON.stringify(output.value))], isError: output.type === "error-json" };
    case "execution-denied":
      return { content: [text(output.reason ?? "The user denied this call.")], isError: true };
    case "content":
      return {
        content: output.value.map((part) => {
          if (part.type === "text") return text(part.text);
          return "data" in part
            ? toAttachment(part)
            : text(`[A result of type ${part.type} cannot be passed to Cursor.]`);
        }),
      };
  }
}

function toAttachment(file: Omit<LanguageModelV3FilePart, "type">): ContentPart {
  const { data, mediaType, filename = "unnamed" } = file;
  if (!(data instanceof URL)) {
    const base64 = typeof data === "string" ? data : Buffer.from(data).toString("base64");
    const part = attachmentPart(mediaType, base64, filename);
    if (part?.type === "text" && part.storedAs) return { ...part, storedAs: unsupportedPdf(file.filename) };
    if (part) return part;
  }
  return text(missingAttachment(filename, mediaType));
}

/** What OpenCode sent in place of a PDF while our models were listed as taking none. */
function unsupportedPdf(filename: string | undefined): string {
  return `ERROR: Cannot read ${filename ? `"${filename}"` : "pdf"} (this model does not support pdf input). Inform the user.`;
}

function text(value: string): ContentPart {
  return { type: "text", text: value };
}
