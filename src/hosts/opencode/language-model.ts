import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Content,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import type { StepEvent } from "../../contract/step.ts";
import { toBridgeError } from "../../contract/errors.ts";
import { fold } from "../../contract/fold.ts";
import type { Project } from "./project.ts";
import { toOpenCodeError } from "./to-error.ts";
import { toRequest } from "./to-request.ts";
import { toFinish, toStreamParts, toToolCall } from "./to-stream-parts.ts";

interface ModelOptions {
  project: Project;
  provider: string;
  modelId: string;
  apiKey?: string;
}

export function createLanguageModel({ project, provider, modelId, apiKey }: ModelOptions): LanguageModelV3 {
  // OpenCode fires its signal after every step, good ones too. The core heeds a signal only until its step ends.
  const step = (call: LanguageModelV3CallOptions, ...signals: AbortSignal[]): AsyncIterable<StepEvent> =>
    project.answer(
      { ...toRequest(call, provider), model: modelId, apiKey },
      AbortSignal.any(call.abortSignal ? [call.abortSignal, ...signals] : signals),
      { agent: call.providerOptions?.[provider]?.agent, parent: call.headers?.["x-opencode-parent-session-id"] },
    );

  return {
    specificationVersion: "v3",
    provider,
    modelId,
    supportedUrls: {},

    async doStream(call) {
      const cancelled = new AbortController();
      const parts = toStreamParts(step(call, cancelled.signal), project.notify);
      const stream = new ReadableStream<LanguageModelV3StreamPart>({
        async pull(controller) {
          const next = await parts.next();
          if (cancelled.signal.aborted) return;
          if (next.done) controller.close();
          else controller.enqueue(next.value);
        },
        cancel: () => cancelled.abort(),
      });
      return { stream };
    },

    async doGenerate(call) {
      const result = await fold(step(call)).catch((error: unknown) => {
        throw toOpenCodeError(toBridgeError(error), false);
      });
      call.abortSignal?.throwIfAborted();
      const content = result.message.content.map(
        (part): LanguageModelV3Content => (part.type === "text" ? part : toToolCall(part)),
      );
      return { content, warnings: [], ...toFinish(result) };
    },
  };
}
