// Anthropic's Messages.
import type { ModelInfo } from "../../../models/select.ts";
import { countInput } from "../count-tokens.ts";
import type { Protocol, Route } from "../protocol.ts";
import { MessagesReply, toAnthropicError } from "./to-reply.ts";
import { toMessagesJob } from "./to-request.ts";

export function messagesProtocol(): Protocol {
  const create: Route["handle"] = ({ body, header, requestId }) => {
    const job = toMessagesJob(body, { betas: header("anthropic-beta") });
    return { job, writer: new MessagesReply(job, requestId) };
  };
  const countTokens: Route["handle"] = async ({ body }) => ({
    json: { input_tokens: await countInput(toMessagesJob(body, { counting: true })) },
  });
  return {
    routes: [
      { method: "POST", path: "/messages", handle: create },
      { method: "POST", path: "/messages/count_tokens", handle: countTokens },
    ],
    recognises: (request) => request.header("anthropic-version") !== undefined,
    toError: toAnthropicError,
    toModel,
    toModelList: (models) => ({
      data: models.map(toModel),
      has_more: false,
      first_id: models[0]?.id ?? null,
      last_id: models.at(-1)?.id ?? null,
    }),
  };
}

function toModel({ id, name, window }: ModelInfo): object {
  return {
    id,
    type: "model",
    display_name: name,
    max_input_tokens: window,
    lifecycle: "active",
    // The catalog has none of the rest. Anthropic gives the epoch for a release date that is not known.
    created_at: "1970-01-01T00:00:00Z",
    capabilities: null,
    deprecated_at: null,
    line: null,
    max_tokens: null,
    retires_at: null,
  };
}
