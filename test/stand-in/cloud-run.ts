// One cloud run. It goes on whether or not anyone reads its stream, and a reader can join or rejoin at any event.
import { setTimeout as sleep } from "node:timers/promises";
import type { HttpResponse } from "./connect.ts";

export type CloudScript = (run: CloudRun) => void | Promise<void>;

interface Facts {
  id: string;
  agentId: string;
  prompt: string;
  model?: string;
  mode?: string;
  branches: object[];
}

type Status = "RUNNING" | "FINISHED" | "ERROR" | "CANCELLED";

export class CloudRun {
  readonly id: string;
  readonly facts: Facts;
  status: Status = "RUNNING";
  modelCalls = 0;
  /** The `Last-Event-ID` of each request for the stream. */
  readonly connections: (string | undefined)[] = [];
  readonly #createdAt = new Date().toISOString();
  readonly #events: { id: number; frame: string }[] = [];
  readonly #readers = new Set<HttpResponse>();
  #lastId = 0;
  #said = "";
  #error?: { message: string };

  constructor(facts: Facts) {
    this.id = facts.id;
    this.facts = facts;
  }

  static usageOf(calls: number) {
    return {
      inputTokens: 10_000 * calls,
      outputTokens: 1000 * calls,
      cacheReadTokens: 4000 * calls,
      cacheWriteTokens: 0,
    };
  }

  get isRunning(): boolean {
    return this.status === "RUNNING";
  }

  describe() {
    const { id, agentId, branches } = this.facts;
    const result = this.status === "FINISHED" ? this.#said : undefined;
    const git = this.isRunning ? undefined : { branches };
    const times = { createdAt: this.#createdAt, updatedAt: this.#createdAt };
    return { id, agentId, status: this.status, ...times, result, error: this.#error, git };
  }

  async play(script: CloudScript): Promise<void> {
    await script(this);
    if (!this.isRunning) return;
    this.endModelCall();
    this.#send({ type: "turn-ended", usage: CloudRun.usageOf(this.modelCalls) });
    this.#end("FINISHED");
  }

  text(text: string): void {
    this.#said += text;
    this.#send({ type: "text-delta", text }, ["assistant", { text }]);
  }

  /** Reports a tool's start, and the end of the model call that asked for it. */
  tool(type: "shell" | "edit" | "read", args: object): void {
    const callId = `call_${this.#lastId}`;
    const name = { shell: "run_terminal_cmd", edit: "edit_file", read: "read_file" }[type];
    const update = {
      type: "tool-call-started",
      callId,
      modelCallId: `model_${this.modelCalls}`,
      toolCall: { type, args },
    };
    this.#send(update, ["tool_call", { callId, name, status: "running", args }]);
    this.endModelCall();
  }

  endModelCall(): void {
    if (!this.isRunning) return;
    const modelCallId = `model_${this.modelCalls++}`;
    this.#send({ type: "model-call-completed", modelCallId, usage: CloudRun.usageOf(1) });
  }

  /** Breaks off the streams. The run goes on. */
  drop(): void {
    for (const reader of this.#readers) reader.destroy();
    this.#readers.clear();
  }

  fail(message: string): void {
    this.#error = { message };
    this.#end("ERROR");
  }

  /** The service sends no event for this. */
  cancel(): void {
    this.status = "CANCELLED";
    for (const reader of this.#readers) reader.end();
  }

  stream(response: HttpResponse, lastEventId: string | undefined): undefined {
    this.connections.push(lastEventId);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(frameOf("status", { runId: this.id, status: this.status }));
    for (const { id, frame } of this.#events) if (id > Number(lastEventId ?? 0)) response.write(frame);
    if (this.isRunning) this.#readers.add(response.on("close", () => this.#readers.delete(response)));
    else response.end();
    return undefined;
  }

  /** Each event comes in two forms under one id: as a message, where it has that form, and as an update. */
  #send(update: object, message?: [string, object]): void {
    if (!this.isRunning) return;
    const id = ++this.#lastId;
    this.#publish(id, (message ? frameOf(...message, id) : "") + frameOf("interaction_update", update, id));
  }

  #end(status: Status): void {
    if (!this.isRunning) return;
    this.status = status;
    const { result: text, git, error } = this.describe();
    const id = ++this.#lastId;
    this.#publish(id, frameOf("result", { status, text, git, error }, id) + frameOf("done", {}));
    for (const reader of this.#readers) reader.end();
  }

  #publish(id: number, frame: string): void {
    this.#events.push({ id, frame });
    for (const reader of this.#readers) reader.write(frame);
  }
}

function frameOf(event: string, data: object, id?: number): string {
  return `${id === undefined ? "" : `id: ${id}\n`}event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
}

/** The default script. It knows TEXT, OWN, SLEEP, DROP, FAIL and STALL of the commands in prompt-script.ts. */
export async function cloudPromptScript(run: CloudRun): Promise<void> {
  const commands = [...run.facts.prompt.matchAll(/\b(TEXT|OWN|SLEEP|DROP|FAIL|STALL)\b[ \t]*(.*)/g)];
  if (commands.length === 0) run.text("Hello from the cloud.");
  for (const [, name, rest = ""] of commands) {
    const [first, ...others] = rest.split(" ");
    if (name === "TEXT") run.text(rest);
    else if (name === "SLEEP") await sleep(Number.parseInt(rest), undefined, { ref: false });
    else if (name === "DROP") run.drop();
    else if (name === "FAIL") run.fail(rest);
    else if (name === "STALL") await new Promise(() => {});
    else if (first === "shell") run.tool("shell", { command: others.join(" ") });
    else run.tool(first === "read" ? "read" : "edit", { path: others[0] });
  }
}
