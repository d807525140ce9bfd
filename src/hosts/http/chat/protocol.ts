// OpenAI's Chat Completions.
import { OPENAI } from "../openai.ts";
import type { Protocol, Route } from "../protocol.ts";
import { ChatReply } from "./to-reply.ts";
import { toChatJob } from "./to-request.ts";

export function chatProtocol(): Protocol {
  const complete: Route["handle"] = ({ body }) => {
    const job = toChatJob(body);
    return { job, writer: new ChatReply(job) };
  };
  return { ...OPENAI, routes: [{ method: "POST", path: "/chat/completions", handle: complete }] };
}
