// For each protocol, a valid body that uses as much of it as possible.
import { PNG } from "../support/world.ts";

const model = "composer-2.5";
const schema = { type: "object" };
const PNG_URL = `data:image/png;base64,${PNG}`;
const FILE = { filename: "a.txt", file_data: "data:text/plain;base64,SGk=" };
const text = (value) => ({ type: "text", text: value });
const tool = (name, more) => ({ name, input_schema: schema, ...more });

export const BODIES = {
  chat: {
    model,
    messages: [
      { role: "system", content: "Be brief." },
      {
        role: "user",
        content: [text("Hi"), { type: "image_url", image_url: { url: PNG_URL } }, { type: "file", file: FILE }],
      },
      { role: "assistant", content: null, tool_calls: [{ id: "c1", function: { name: "read", arguments: "{}" } }] },
      { role: "tool", tool_call_id: "c1", content: "A\n<system-reminder>R</system-reminder>" },
      { role: "assistant", content: [{ type: "refusal", refusal: "No." }] },
      { role: "developer", content: [text("Try again.")] },
      { role: "user", content: "Please" },
    ],
    tools: [{ type: "function", function: { name: "read", description: "Reads.", parameters: schema } }],
    tool_choice: {
      type: "allowed_tools",
      allowed_tools: { mode: "required", tools: [{ type: "function", function: { name: "read" } }] },
    },
    parallel_tool_calls: false,
    response_format: { type: "json_schema", json_schema: { name: "a", schema } },
    stream: true,
    stream_options: { include_usage: true },
    stop: "END",
    max_tokens: 10,
    reasoning_effort: "low",
    n: 1,
  },
  responses: {
    model,
    instructions: "Be brief.",
    input: [
      { role: "developer", content: "<cwd>/project</cwd>" },
      {
        role: "user",
        content: [
          { type: "input_image", image_url: PNG_URL },
          { type: "input_file", ...FILE },
        ],
      },
      { type: "reasoning", id: "rs_1", summary: [] },
      { type: "message", role: "assistant", content: [{ type: "output_text", text: "Looking." }] },
      { type: "function_call", call_id: "c1", name: "read", arguments: "{}" },
      { type: "custom_tool_call", call_id: "c2", name: "patch", input: "x" },
      { type: "tool_search_call", call_id: "c3", arguments: { query: "list" } },
      { type: "function_call_output", call_id: "c1", output: "A" },
      { type: "custom_tool_call_output", call_id: "c2", output: [{ type: "input_text", text: "B" }] },
      {
        type: "tool_search_output",
        call_id: "c3",
        tools: [{ type: "namespace", name: "files", tools: [{ type: "function", name: "list" }] }],
      },
      { type: "agent_message", content: [{ type: "encrypted_content", encrypted_content: "Done" }] },
      { type: "configuration_update", reasoning: { effort: "high" } },
    ],
    tools: [
      { type: "function", name: "read", parameters: schema },
      { type: "custom", name: "patch", format: { type: "grammar", syntax: "lark", definition: "start: X" } },
      { type: "tool_search", execution: "client", parameters: schema },
      { type: "web_search" },
    ],
    tool_choice: { type: "custom", name: "patch" },
    parallel_tool_calls: false,
    text: { format: { type: "json_schema", name: "a", schema } },
    reasoning: { effort: "low" },
    max_output_tokens: 10,
    previous_response_id: null,
    store: false,
  },
  messages: {
    model,
    system: [text("Be brief.")],
    messages: [
      {
        role: "user",
        content: [
          text("<system-reminder>R</system-reminder>"),
          { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
          { type: "document", source: { type: "base64", media_type: "application/pdf", data: "AAAA" } },
          { type: "document", title: "b", source: { type: "content", content: "B" } },
          { type: "search_result", title: "c", source: "d", content: [text("C")] },
        ],
      },
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "Hm" },
          { type: "tool_use", id: "c1", name: "read", input: {} },
        ],
      },
      {
        role: "user",
        content: [
          { type: "tool_result", tool_use_id: "c1", content: [{ type: "tool_reference", tool_name: "loaded" }] },
          text("More"),
        ],
      },
      {
        role: "system",
        output_config: { effort: "max" },
        content: [
          text("The date has changed."),
          { type: "tool_addition", tool: { type: "tool_definition", definition: tool("added") } },
          { type: "tool_removal", tool: { type: "tool_reference", name: "removed" } },
        ],
      },
    ],
    tools: [
      tool("read"),
      tool("removed"),
      tool("loaded", { defer_loading: true }),
      tool("deferred", { defer_loading: true }),
      { type: "web_search_20250305", name: "web_search" },
    ],
    tool_choice: { type: "any", disable_parallel_tool_use: true },
    thinking: { type: "enabled", budget_tokens: 5000 },
    output_config: { effort: "low", format: { type: "json_schema", schema } },
    stop_sequences: ["END"],
    max_tokens: 10,
  },
};
