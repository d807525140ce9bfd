// The floor for a host: an OpenAI-style server that plays the same turns and takes no time to think.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Rig } from "./rig.ts";
import { DELTA, fileFor, turnIn } from "./work.ts";

type Body = { messages: { role: string; content: unknown }[]; tools?: { function: { name: string } }[] };

function answer({ messages, tools = [] }: Body): string {
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const made = messages.slice(asked).filter(({ role }) => role === "tool").length;
  const { calls, deltas } = turnIn(JSON.stringify(messages[asked]));
  // OpenCode 1 calls the parameter `filePath`, and OpenCode 2 calls it `path`.
  const schema = JSON.stringify(tools.find((tool) => tool.function.name === "read") ?? {});
  const input = { [schema.includes('"filePath"') ? "filePath" : "path"]: fileFor(made) };
  const read = { name: "read", arguments: JSON.stringify(input) };
  const call = { index: 0, id: `call_${crypto.randomUUID()}`, type: "function", function: read };
  const choice =
    made < calls
      ? { delta: { tool_calls: [call] }, finish_reason: "tool_calls" }
      : { delta: { content: DELTA.repeat(deltas) }, finish_reason: "stop" };
  return `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`;
}

/** Resolves with its base URL. `onRequest` sees each request's body. */
export async function startInstantProvider(rig: Rig, onRequest?: (body: object) => void): Promise<string> {
  const server = createServer((request, response) => {
    response.setHeader("content-type", "text/event-stream");
    void json(request).then((body) => {
      onRequest?.(body as Body);
      response.end(answer(body as Body));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  rig.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}
