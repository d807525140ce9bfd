// A streaming client of /v1/chat/completions. The official one would add time of its own to every figure.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { MODEL, TOOLS } from "./work.ts";

export const TOKEN = "made-up-token";

interface ChatCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export type ChatMessage =
  | { role: "system" | "user"; content: string }
  | { role: "assistant"; content: string; tool_calls?: ChatCall[] }
  | { role: "tool"; content: string; tool_call_id: string };

export interface ChatReply {
  text: string;
  calls: ChatCall[];
  /** The code of the server's error, if there was one. */
  failure?: string;
}

interface Chunk {
  choices?: { delta: { content?: string; tool_calls?: ChatCall[] } }[];
  error?: { code: string };
}

const tools = TOOLS.map(({ inputSchema, ...tool }) => ({
  type: "function",
  function: { ...tool, parameters: inputSchema },
}));

/** `onText` sees each delta, and hangs up by returning true. */
export async function chat(url: string, messages: ChatMessage[], onText: () => unknown): Promise<ChatReply> {
  const sending = request(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}` },
  }).end(JSON.stringify({ model: MODEL, stream: true, tools, messages }));
  const [response] = (await once(sending, "response")) as [IncomingMessage];
  const reply: ChatReply = { text: "", calls: [] };
  if (response.statusCode !== 200) return { ...reply, failure: JSON.parse(await readAll(response)).error.code };
  let partial = "";
  for await (const data of response.setEncoding("utf8") as AsyncIterable<string>) {
    const events = (partial + data).split("\n\n");
    partial = events.pop() ?? "";
    for (const event of events.filter((event) => event.startsWith("data: {"))) {
      const { choices, error }: Chunk = JSON.parse(event.slice("data: ".length));
      const { content = "", tool_calls = [] } = choices?.[0]?.delta ?? {};
      reply.failure ??= error?.code;
      reply.calls.push(...tool_calls);
      reply.text += content;
      if (content && onText() === true) return reply;
    }
  }
  return reply;
}
