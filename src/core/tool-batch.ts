import { BridgeError } from "../contract/errors.ts";
import type { RunEvent } from "../contract/ports.ts";
import { READ_MORE } from "./pages.ts";

const BRIEF_WAIT_MS = 250;
/** Parallel calls have been seen to arrive 1.2 s apart. */
const WAIT_FOR_COUNT_MS = 1500;
const MAX_FUTILE_MODEL_CALLS = 8;
/** For a backend that does not say when a model call ends. One model call may look up many schemas at once. */
const MAX_FUTILE_CALLS = 40;

/** The tool calls of one model call. Nothing marks the last of them, so this judges when to stop waiting for more. */
export class ToolBatch {
  /** Names of the calls whose arguments are still being written, by the backend's id. */
  readonly #named = new Map<string, string>();
  #arrived = 0;
  #count?: number;

  get isComplete(): boolean {
    return this.#count !== undefined && this.#arrived >= this.#count;
  }

  get nextName(): string | undefined {
    return this.#named.values().next().value;
  }

  name(id: string, name: string): void {
    this.#named.set(id, name);
  }

  list(count: number): void {
    this.#count = count;
  }

  add(call?: { id: string; name: string }): void {
    this.#arrived++;
    if (!call || this.#named.delete(call.id)) return;
    // The announcement and the call may have different ids. The name would then be announced again in the next step.
    const sameName = [...this.#named].find(([, name]) => name === call.name);
    if (sameName) this.#named.delete(sameName[0]);
  }

  /** How long to wait for a further call. The count may include calls that never reach us, so the wait has a limit. */
  waitMs(modelSendsCounts: boolean): number {
    return this.#count === undefined && modelSendsCounts ? WAIT_FOR_COUNT_MS : BRIEF_WAIT_MS;
  }
}

/** Notices a model that keeps calling a tool that does not exist. Cursor answers such calls itself, and charges for each. */
export class FutileCalls {
  readonly #hasCursorTools: boolean;
  #calls = 0;
  #modelCalls = 0;
  #hasNewCall = false;

  constructor(hasCursorTools: boolean) {
    this.#hasCursorTools = hasCursorTools;
  }

  /** The error that is to end the run, once a limit is passed. */
  get error(): BridgeError | undefined {
    if (this.#modelCalls < MAX_FUTILE_MODEL_CALLS && this.#calls < MAX_FUTILE_CALLS) return undefined;
    const detail = `anycursor stopped the run after ${this.#calls} calls in a row that reached no tool`;
    return new BridgeError("request-rejected", detail, { remedy: "Send the message again, or choose another model." });
  }

  observe(event: RunEvent): void {
    if (event.type === "call" && event.name !== READ_MORE.name) this.reset();
    // With Cursor's own tools most calls go elsewhere. A call of an unknown tool then shows as a failed MCP card.
    if (event.type === "call-elsewhere" && !this.#hasCursorTools) this.count();
    if (event.type === "card" && event.card.state !== "running") {
      if (event.card.kind === "mcp" && event.card.state === "failed") this.count();
      else this.reset();
    }
    if (event.type === "model-call-ended" && this.#hasNewCall) {
      this.#modelCalls++;
      this.#hasNewCall = false;
    }
  }

  count(): void {
    this.#calls++;
    this.#hasNewCall = true;
  }

  reset(): void {
    this.#calls = 0;
    this.#modelCalls = 0;
    this.#hasNewCall = false;
  }
}
