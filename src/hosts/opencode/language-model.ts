// Cursor as a language model of the AI SDK, which is what both OpenCodes call.
import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Content,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import { toBridgeError } from "../../contract/errors.ts";
import { fold } from "../../contract/fold.ts";
import type { StepEvent } from "../../contract/step.ts";
import { PROVIDER_ID } from "../provider.ts";
import { fromHeaders } from "./labels.ts";
import type { Project } from "./project.ts";
import { type Dialect, toFinish, toStreamParts, toToolCall } from "./to-stream-parts.ts";

export function createLanguageModel(project: Project, dialect: Dialect, modelId: string): LanguageModelV3 {
  // OpenCode 1 fires its signal after every step, good ones too, but the core heeds a signal only until its step ends.
  // OpenCode 2 passes no signal, and cancels the stream instead.
  async function* step(call: LanguageModelV3CallOptions, ...signals: AbortSignal[]): AsyncGenerator<StepEvent> {
    // They bring the text decoders with them, which OpenCode's start is not to wait for.
    const [{ toRequest }, { readPdfs }] = await Promise.all([import("./to-request.ts"), import("../pdf.ts")]);
    const labels = fromHeaders(call.headers);
    const signal = AbortSignal.any(call.abortSignal ? [call.abortSignal, ...signals] : signals);
    const request = toRequest(call, labels);
    const messages = await readPdfs(request.messages, signal);
    yield* project.answer({ ...request, messages, model: modelId }, signal, labels.agent);
  }

  return {
    specificationVersion: "v3",
    provider: PROVIDER_ID,
    modelId,
    supportedUrls: {},

    async doStream(call) {
      const cancelled = new AbortController();
      const parts = toStreamParts(step(call, cancelled.signal), dialect);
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
        throw dialect.toError(toBridgeError(error), false);
      });
      call.abortSignal?.throwIfAborted();
      const content = result.message.content.map(
        (part): LanguageModelV3Content => (part.type === "text" ? part : toToolCall(part)),
      );
      return { content, warnings: [], ...toFinish(result) };
    },
  };
}
