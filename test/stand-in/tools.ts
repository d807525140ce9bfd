// The host's tools as scripts see them, and the events of a tool call on the wire.
import { randomUUID } from "node:crypto";
import type { Channel } from "./channel.ts";
import type { Conversation } from "./conversation.ts";
import type { ExecReply, McpArgs, McpResult, Spill, WireTool, WireToolCall } from "./messages.ts";
import { type NativeKind, requestNative, shellArgs } from "./native.ts";
import { spillNotice } from "./paging.ts";
import { fromEntries, toEntries } from "./protobuf.ts";
import { LOOK_UP, type ModelCall, TOOL_SERVER as PROVIDER } from "./stored-messages.ts";
import type { Image } from "./view.ts";

export type ToolArgs = Record<string, unknown>;
export type ToolCall = { name: string; args?: ToolArgs; id?: string };
export type Tool = { name: string; wireName: string; provider: string; description?: string; inputSchema: unknown };

export interface ToolResult {
  text: string;
  isError: boolean;
  images: Image[];
  spilledTo?: Spill;
  structured?: Record<string, unknown>;
}

type HostCallRecord = Required<ToolCall> & { result?: ToolResult };
export type CallRecord = HostCallRecord | { native: NativeKind; args: object; result: unknown };

const newCallId = () => `call_${randomUUID().slice(0, 8)}`;

export const withId = ({ name, args = {}, id = newCallId() }: ToolCall): ModelCall => ({ id, name, args });

/** What the server of the custom tools says about itself, in the first message and in every look-up. */
export function instructionsFor(tools: Tool[]): string {
  const lines = tools.map(({ name, description }) => `- ${name}: ${description || "(this tool is undescribed)"}`);
  return `Look a tool's schema up with ${LOOK_UP} before you call it on the server ${PROVIDER}. The tools are:\n${lines.join("\n")}`;
}

const describeTool = (tool: WireTool): Tool => ({
  name: tool.toolName,
  wireName: tool.name,
  provider: tool.provider,
  description: tool.description,
  inputSchema: tool.inputSchemaJson ? JSON.parse(tool.inputSchemaJson) : tool.inputSchema,
});

const textsOf = (mcp?: McpResult) => mcp?.success?.content?.flatMap((part) => part.text?.text ?? []) ?? [];

function describeResult({ mcp, thrown }: Partial<ExecReply> = {}): ToolResult {
  const content = mcp?.success?.content ?? [];
  const problem =
    thrown ?? mcp?.error?.text ?? mcp?.rejected?.text ?? (mcp?.notFound && `no such tool: ${mcp.notFound.text}`);
  return {
    text: problem ?? textsOf(mcp).join("\n"),
    isError: !mcp?.success || mcp.success.isError === true,
    images: content.flatMap(({ image }) =>
      image ? { mimeType: image.mimeType, data: image.data?.toString("base64") } : [],
    ),
    spilledTo: content.find((part) => part.text?.spilledTo)?.text?.spilledTo,
    structured: mcp?.success?.structured && fromEntries(mcp.success.structured.entries),
  };
}

export class ToolCaller {
  readonly tools: Tool[];
  readonly records: CallRecord[] = [];
  modelCallId: string = randomUUID();
  /** A result with more text than `overBytes` is written to a file in the client's folder for the project. */
  spill?: { overBytes: number; projectFolder: string };
  readonly #channel: Channel;
  readonly #conversation: Conversation;

  constructor(channel: Channel, conversation: Conversation, tools: WireTool[] = []) {
    this.#channel = channel;
    this.#conversation = conversation;
    this.tools = tools.map(describeTool);
  }

  async call(call: ModelCall): Promise<ToolResult> {
    const { answer, complete } = this.#start(call);
    const { result, mcp } = await answer;
    complete(result.text, mcp?.success && mcp);
    return result;
  }

  abandon(call: ModelCall): () => void {
    const endCalls = this.#conversation.beginCalls([call]);
    const { answer, complete } = this.#start(call);
    answer.catch(() => {}); // nobody waits for the reply, so the stream may close first
    return () => {
      const text = "The tool call timed out.";
      complete(text);
      endCalls([{ text }]);
    };
  }

  name(name: string): string {
    const id = newCallId();
    this.#channel.send({ update: { toolPartial: this.#event(id, { mcp: { args: this.#target(name, id) } }) } });
    return id;
  }

  /** It reads the present list of tools, not the first turn's. */
  lookUpSchema(toolName?: string): string {
    const call = withId({ name: LOOK_UP, args: { server: PROVIDER, toolName } });
    const args = { server: PROVIDER, toolName, callId: call.id };
    const found = this.tools.flatMap(({ name, description, inputSchema }) =>
      name === (toolName ?? name) ? { name, description, inputSchema } : [],
    );
    const text = JSON.stringify({ server: PROVIDER, instructions: instructionsFor(this.tools), tools: found });
    const result = { success: { text } };
    this.#channel.send({ update: { toolStarted: this.#event(call.id, { lookup: { args } }) } });
    this.#channel.send({ update: { toolCompleted: this.#event(call.id, { lookup: { args, result } }) } });
    this.#conversation.beginCalls([call])([{ text }]);
    return text;
  }

  announceShell(command: string): void {
    const id = newCallId();
    this.#channel.send({ update: { toolStarted: this.#event(id, { shell: { args: shellArgs(command, id) } }) } });
  }

  #start({ name, args, id }: ModelCall) {
    const record: HostCallRecord = { id, name, args };
    const target = this.#target(name, id);
    const mcp = { ...target, args: toEntries(args) };
    const event = this.#event(id, { mcp: { args: mcp } });
    this.records.push(record);
    this.#channel.send({
      update: { toolPartial: { ...event, call: { mcp: { args: target } }, argsDelta: JSON.stringify(args) } },
    });
    this.#channel.send({ update: { toolStarted: event } });
    const answer = this.#channel.request("exec", { mcp }).then(async ([reply]) => {
      record.result = { ...describeResult(reply), ...(await this.#spillIfLarge(reply?.mcp)) };
      return { result: record.result, mcp: reply?.mcp };
    });
    const complete = (text: string, result: McpResult = { error: { text } }) => {
      const call = { mcp: { args: mcp, result } };
      this.#channel.send({ update: { toolCompleted: { ...event, call } } });
      this.#conversation.recordCall(call);
    };
    return { answer, complete };
  }

  /** The service measures all text parts together, and leaves the text inline if the client refuses the write. */
  async #spillIfLarge(mcp?: McpResult): Promise<Partial<ToolResult>> {
    const text = textsOf(mcp).join("\n\n");
    const bytes = Buffer.byteLength(text);
    if (!this.spill || bytes <= this.spill.overBytes) return {};
    const path = `${this.spill.projectFolder}/agent-tools/${randomUUID()}.txt`;
    const written = await requestNative(this.#channel, "write", { path, text });
    return written?.success ? { text: spillNotice(path, text), spilledTo: { path, bytes } } : {};
  }

  /** A script may name a tool that the client never offered, as a model can. */
  #target(name: string, callId: string): McpArgs {
    const tool = this.tools.find((candidate) => candidate.name === name);
    return {
      name: tool?.wireName ?? `${PROVIDER}-${name}`,
      provider: tool?.provider ?? PROVIDER,
      toolName: name,
      callId,
    };
  }

  #event(callId: string, call: WireToolCall) {
    return { callId, call, modelCallId: this.modelCallId };
  }
}
