// Another provider, for a host to switch to. Like the real ones, it refuses a call that has no result.
// It calls a tool for each line `USE <tool> <json>` in the latest message.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

function callsAskedFor({ role, content }) {
  const text = role === "user" ? [content].flat().map((part) => part.text ?? part) : [];
  return [...text.join("\n").matchAll(/^USE (\S+) (.*)/gm)].map(([, name, input], index) => ({
    index,
    id: randomUUID(),
    type: "function",
    function: { name, arguments: input },
  }));
}

export async function startOtherProvider() {
  const requests = [];
  async function answer(request, response) {
    const { messages } = await json(request);
    requests.push(messages);
    const calls = messages.flatMap((message) => message.tool_calls ?? []);
    if (calls.some(({ id }) => !messages.some((message) => message.tool_call_id === id))) {
      return response.writeHead(400).end('{"error":{"message":"A tool call has no result"}}');
    }
    const wanted = callsAskedFor(messages.at(-1));
    const delta = wanted.length > 0 ? { tool_calls: wanted } : { content: "Said by another" };
    const choice = { delta: { role: "assistant", ...delta }, finish_reason: delta.content ? "stop" : "tool_calls" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`);
  }
  const server = createServer((request, response) => void answer(request, response));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    requests,
    forOpenCode: { other: { npm: "@ai-sdk/openai-compatible", options: { baseURL: url }, models: { m: {} } } },
    forPi: { providers: { other: { baseUrl: url, api: "openai-completions", apiKey: "any", models: [{ id: "m" }] } } },
  };
}
