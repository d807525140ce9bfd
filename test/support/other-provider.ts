// Another provider, for a host to switch to. Like the real ones, it refuses a call that has no result.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export async function startOtherProvider() {
  const requests = [];
  async function answer(request, response) {
    const { messages } = await json(request);
    requests.push(messages);
    const calls = messages.flatMap((message) => message.tool_calls ?? []);
    if (calls.some(({ id }) => !messages.some((message) => message.tool_call_id === id))) {
      return response.writeHead(400).end('{"error":{"message":"A tool call has no result"}}');
    }
    const choice = { delta: { role: "assistant", content: "Said by another" }, finish_reason: "stop" };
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
