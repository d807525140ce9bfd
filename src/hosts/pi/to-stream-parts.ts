import type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Model,
  ToolCall as PiToolCall,
  TextContent,
  ThinkingContent,
} from "@earendil-works/pi-ai";
import type { EndEvent, StepEvent, ToolCall } from "../../contract/step.ts";
import type { BridgeError } from "../../contract/errors.ts";
import { toErrorMessage } from "./to-error.ts";
import { emptyMessage } from "./to-usage.ts";

/** Grows pi's message from a step's events, and reports each change. Whatever comes after the end is ignored. */
export class MessageWriter {
  readonly message: AssistantMessage;
  readonly #emit: (event: AssistantMessageEvent) => void;
  #open?: TextContent | ThinkingContent;
  /** The calls that have been announced and whose arguments have not arrived yet, by id. */
  readonly #announced = new Map<string, PiToolCall>();

  constructor(model: Model<Api>, emit: (event: AssistantMessageEvent) => void) {
    this.#emit = emit;
    this.message = emptyMessage(model);
    emit({ type: "start", partial: this.message });
  }

  write(event: Exclude<StepEvent, { type: "activity" }>): void {
    if (this.isOver) return;
    switch (event.type) {
      case "text":
      case "thinking":
        return this.#addDelta(event.type, event.delta);
      case "tool-start":
        this.#announced.set(event.id, this.#startCall(event));
        return;
      case "tool-call":
        return this.#completeCall(event);
      case "end":
        return this.end(event.reason);
      case "failed":
        return this.fail(event.error);
    }
  }

  end(reason: EndEvent["reason"]): void {
    if (reason === "aborted") return this.#breakOff(reason, "Request was aborted");
    const stopReason = reason === "stop" ? reason : "toolUse";
    if (this.#conclude({ stopReason })) this.#emit({ type: "done", reason: stopReason, message: this.message });
  }

  fail(error: BridgeError): void {
    this.#breakOff("error", toErrorMessage(error, this.message));
  }

  get hasCalls(): boolean {
    return this.message.content.some((part) => part.type === "toolCall" && !this.#announced.has(part.id));
  }

  get isOver(): boolean {
    return this.message.stopReason !== "pending";
  }

  #breakOff(reason: "aborted" | "error", errorMessage: string): void {
    if (this.#conclude({ stopReason: reason, errorMessage }))
      this.#emit({ type: "error", reason, error: this.message });
  }

  /** Returns false if the message had ended before. */
  #conclude(outcome: Pick<AssistantMessage, "stopReason" | "errorMessage">): boolean {
    if (this.isOver) return false;
    this.#closeBlock();
    // pi runs every call in a message, so one that the model abandoned must go.
    const content = this.message.content.filter((part) => part.type !== "toolCall" || !this.#announced.has(part.id));
    Object.assign(this.message, outcome, { content });
    return true;
  }

  #addDelta(type: "text" | "thinking", delta: string): void {
    if (this.#open?.type !== type) {
      this.#closeBlock();
      this.#open = type === "text" ? { type, text: "" } : { type, thinking: "" };
      this.message.content.push(this.#open);
      this.#emit({ type: `${type}_start`, ...this.#placeOf(this.#open) });
    }
    if (this.#open.type === "text") this.#open.text += delta;
    else this.#open.thinking += delta;
    this.#emit({ type: `${type}_delta`, delta, ...this.#placeOf(this.#open) });
  }

  #closeBlock(): void {
    const block = this.#open;
    this.#open = undefined;
    if (!block) return;
    const content = block.type === "text" ? block.text : block.thinking;
    this.#emit({ type: `${block.type}_end`, content, ...this.#placeOf(block) });
  }

  #startCall({ id, name }: Pick<ToolCall, "id" | "name">): PiToolCall {
    this.#closeBlock();
    const call: PiToolCall = { type: "toolCall", id, name, arguments: {} };
    this.message.content.push(call);
    this.#emit({ type: "toolcall_start", ...this.#placeOf(call) });
    return call;
  }

  #completeCall(event: ToolCall): void {
    const toolCall = this.#announced.get(event.id) ?? this.#startCall(event);
    this.#announced.delete(event.id);
    // pi checks the arguments against the tool's schema.
    toolCall.arguments = event.input as PiToolCall["arguments"];
    this.#emit({ type: "toolcall_delta", delta: JSON.stringify(event.input), ...this.#placeOf(toolCall) });
    this.#emit({ type: "toolcall_end", toolCall, ...this.#placeOf(toolCall) });
  }

  #placeOf(block: AssistantMessage["content"][number]): { contentIndex: number; partial: AssistantMessage } {
    return { contentIndex: this.message.content.lastIndexOf(block), partial: this.message };
  }
}
