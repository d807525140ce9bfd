// The real clients behind one interface. Each keeps its history in its own format, as its users would.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { generateText, jsonSchema, Output, stepCountIs, streamText } from "ai";
import OpenAI from "openai";
import { TOKEN } from "./server.ts";

export const SCHEMA = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
const NAMES = ["read", "write"];
const MODEL = "composer-2.5";

export const openAi = (url) => new OpenAI({ baseURL: `${url}/v1`, apiKey: TOKEN, maxRetries: 0 });
export const anthropic = (url) => new Anthropic({ baseURL: url, apiKey: TOKEN, authToken: null, maxRetries: 0 });
const compatible = (url) =>
  createOpenAICompatible({ name: "any", baseURL: `${url}/v1`, apiKey: TOKEN, supportsStructuredOutputs: true });

const REASONS = {
  end_turn: "stop",
  stop_sequence: "stop",
  max_tokens: "length",
  tool_use: "calls",
  tool_calls: "calls",
};
const toReason = (reason) => REASONS[reason.replace("-", "_")] ?? reason;
const isMode = (choice) => !NAMES.includes(choice);
const dataUrl = (png) => `data:image/png;base64,${png}`;
const joined = (list, type, read) => list.flatMap((item) => (item.type === type ? read(item) : [])).join("");

const chat = {
  user: (text, png) => ({
    role: "user",
    content: png
      ? [
          { type: "text", text },
          { type: "image_url", image_url: { url: dataUrl(png) } },
        ]
      : text,
  }),
  results: (results) => results.map(([call, content]) => ({ role: "tool", tool_call_id: call.id, content })),
  async send(
    url,
    history,
    { stream, signal, model = MODEL, system, effort, stop, maxTokens, choice, schema, strict, oneCall },
  ) {
    const body = {
      model,
      messages: [...(system ? [{ role: "system", content: system }] : []), ...history],
      tools: NAMES.map((name) => ({ type: "function", function: { name, parameters: SCHEMA, strict } })),
      parallel_tool_calls: oneCall && false,
      tool_choice: isMode(choice) ? choice : { type: "function", function: { name: choice } },
      response_format: schema && { type: "json_schema", json_schema: { name: "answer", schema } },
      reasoning_effort: effort,
      max_completion_tokens: maxTokens,
      stop,
    };
    const { completions } = openAi(url).chat;
    // The helper keeps only the last delta of a field that it does not know.
    let thinking = "";
    const { choices, usage } = stream
      ? await completions
          .stream({ ...body, stream_options: { include_usage: true } }, { signal })
          .on("chunk", (chunk) => (thinking += chunk.choices[0]?.delta.reasoning_content ?? ""))
          .finalChatCompletion()
      : await completions.create(body, { signal });
    const [{ message, finish_reason: reason }] = choices;
    history.push(message);
    return {
      text: message.content ?? "",
      thinking: thinking || (message.reasoning_content ?? ""),
      calls: (message.tool_calls ?? []).map(({ id, function: f }) => ({
        id,
        name: f.name,
        input: JSON.parse(f.arguments),
      })),
      reason: toReason(reason),
      usage: [usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens],
    };
  },
  runTools: (url, content, execute, stream) =>
    openAi(url)
      .chat.completions.runTools({
        model: MODEL,
        stream,
        messages: [{ role: "user", content }],
        tools: [
          { type: "function", function: { name: "read", parameters: SCHEMA, parse: JSON.parse, function: execute } },
        ],
      })
      .finalContent(),
};

const responses = {
  user: (text, png) => ({
    role: "user",
    content: png
      ? [
          { type: "input_text", text },
          { type: "input_image", image_url: dataUrl(png) },
        ]
      : text,
  }),
  results: (results) => results.map(([call, output]) => ({ type: "function_call_output", call_id: call.id, output })),
  async send(
    url,
    history,
    { stream, signal, model = MODEL, system, effort, maxTokens, choice, schema, strict, oneCall },
  ) {
    const body = {
      model,
      input: history,
      instructions: system,
      tools: NAMES.map((name) => ({ type: "function", name, parameters: SCHEMA, strict })),
      parallel_tool_calls: oneCall && false,
      tool_choice: isMode(choice) ? choice : { type: "function", name: choice },
      text: schema && { format: { type: "json_schema", name: "answer", schema } },
      reasoning: { effort },
      max_output_tokens: maxTokens,
    };
    const api = openAi(url).responses;
    const { output, status, usage } = await (stream
      ? api.stream(body, { signal }).finalResponse()
      : api.create(body, { signal }));
    history.push(...output);
    const calls = output.filter(({ type }) => type === "function_call");
    return {
      text: joined(output, "message", ({ content }) => content[0].text),
      thinking: joined(output, "reasoning", ({ summary }) => summary[0].text),
      calls: calls.map((call) => ({ id: call.call_id, name: call.name, input: JSON.parse(call.arguments) })),
      reason: { completed: calls.length > 0 ? "calls" : "stop", incomplete: "length" }[status],
      usage: [usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens],
    };
  },
  /** The client has no runner for this protocol, so this is the loop from OpenAI's guide. */
  async runTools(url, input, execute, stream) {
    const api = openAi(url).responses;
    const body = { model: MODEL, input, tools: [{ type: "function", name: "read", parameters: SCHEMA }] };
    for (;;) {
      const { id, output } = await (stream ? api.stream(body).finalResponse() : api.create(body));
      const calls = output.filter(({ type }) => type === "function_call");
      if (calls.length === 0) return joined(output, "message", ({ content }) => content[0].text);
      body.previous_response_id = id;
      body.input = responses.results(calls.map((call) => [{ id: call.call_id }, execute(JSON.parse(call.arguments))]));
    }
  },
};

const messages = {
  user: (text, data) => ({
    role: "user",
    content: data
      ? [
          { type: "text", text },
          { type: "image", source: { type: "base64", media_type: "image/png", data } },
        ]
      : text,
  }),
  results: (results) => [
    {
      role: "user",
      content: results.map(([call, content]) => ({ type: "tool_result", tool_use_id: call.id, content })),
    },
  ],
  async send(
    url,
    history,
    { stream, signal, model = MODEL, system, effort, stop, maxTokens = 8000, choice, schema, strict, oneCall },
  ) {
    const body = {
      model,
      system,
      messages: history,
      tools: NAMES.map((name) => ({ name, input_schema: SCHEMA, strict })),
      tool_choice: isMode(choice)
        ? (choice || oneCall) && {
            type: choice?.replace("required", "any") ?? "auto",
            disable_parallel_tool_use: oneCall,
          }
        : { type: "tool", name: choice },
      thinking: { type: "adaptive" },
      output_config: { effort, format: schema && { type: "json_schema", schema } },
      max_tokens: maxTokens,
      stop_sequences: stop,
    };
    const api = anthropic(url).messages;
    const {
      content,
      stop_reason: reason,
      usage,
    } = await (stream ? api.stream(body, { signal }).finalMessage() : api.create(body, { signal }));
    history.push({ role: "assistant", content });
    const cached = usage.cache_read_input_tokens;
    return {
      text: joined(content, "text", ({ text }) => text),
      thinking: joined(content, "thinking", ({ thinking }) => thinking),
      calls: content.filter(({ type }) => type === "tool_use").map(({ id, name, input }) => ({ id, name, input })),
      reason: toReason(reason),
      usage: [usage.input_tokens + cached + usage.cache_creation_input_tokens, cached, usage.output_tokens],
    };
  },
  async runTools(url, content, run, stream) {
    const tools = [betaTool({ name: "read", description: "Reads.", inputSchema: SCHEMA, run })];
    const body = { model: MODEL, max_tokens: 1000, stream, tools, messages: [{ role: "user", content }] };
    return joined((await anthropic(url).beta.messages.toolRunner(body)).content, "text", ({ text }) => text);
  },
};

async function generate(stream, options) {
  if (!stream) return generateText({ ...options, maxRetries: 0 });
  const result = streamText({ ...options, maxRetries: 0, onError: () => {} });
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "abort") throw new Error("aborted");
  }
  return result;
}

const aiSdk = {
  user: (text, data) => ({
    role: "user",
    content: data
      ? [
          { type: "text", text },
          { type: "file", mediaType: "image/png", data },
        ]
      : text,
  }),
  results: (results) => [
    {
      role: "tool",
      content: results.map(([{ id, name }, value]) => ({
        type: "tool-result",
        toolCallId: id,
        toolName: name,
        output: { type: "text", value },
      })),
    },
  ],
  async send(
    url,
    history,
    { stream, signal, model = MODEL, system, effort, stop, maxTokens, choice, schema, strict, oneCall },
  ) {
    const result = await generate(stream, {
      model: compatible(url)(model),
      instructions: system,
      messages: history,
      tools: Object.fromEntries(NAMES.map((name) => [name, { inputSchema: jsonSchema(SCHEMA), strict }])),
      toolChoice: isMode(choice) ? choice : { type: "tool", toolName: choice },
      output: schema && Output.object({ schema: jsonSchema(schema) }),
      providerOptions: { any: { reasoningEffort: effort, parallel_tool_calls: oneCall && false } },
      maxOutputTokens: maxTokens,
      stopSequences: stop,
      abortSignal: signal,
    });
    const [{ text, reasoningText, toolCalls, finishReason, usage, response }] = await result.steps;
    history.push(...response.messages);
    return {
      text,
      thinking: reasoningText ?? "",
      calls: toolCalls.map(({ toolCallId, toolName, input }) => ({ id: toolCallId, name: toolName, input })),
      reason: toReason(finishReason),
      usage: [usage.inputTokens, usage.inputTokenDetails.cacheReadTokens, usage.outputTokens],
    };
  },
  async runTools(url, prompt, execute, stream) {
    const tools = { read: { inputSchema: jsonSchema(SCHEMA), execute } };
    return (await generate(stream, { model: compatible(url)(MODEL), prompt, tools, stopWhen: stepCountIs(10) })).text;
  },
};

/** Every client, streaming and not. */
export const CLIENTS = Object.entries({ chat, responses, messages, aiSdk }).flatMap(([protocol, driver]) =>
  [false, true].map((stream) => ({
    name: `${protocol}, ${stream ? "streaming" : "not streaming"}`,
    protocol,
    stream,
    runTools: (url, prompt, execute) => driver.runTools(url, prompt, execute, stream),
    talk(url, defaults) {
      const history = [];
      const send = (added, options) => (
        history.push(...added), driver.send(url, history, { stream, ...defaults, ...options })
      );
      return {
        say: (text, options) => send([driver.user(text, options?.png)], options),
        answer: (results, options) => send(driver.results(results), options),
      };
    },
  })),
);
