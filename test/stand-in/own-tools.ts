// Cursor's own tools as the service plays them: a report of the start, the work, and a report of the end.
import { randomUUID } from "node:crypto";
import { createTwoFilesPatch } from "diff";
import type { Channel } from "./channel.ts";
import type { Conversation } from "./conversation.ts";
import { requestNative, shellArgs } from "./native.ts";

/** A field of `ToolCall` in schema.ts, which also gives the shapes of its `args` and `result`. */
type OwnTool = string;

export type Source = { title: string; url: string };

export class OwnTools {
  readonly #channel: Channel;
  readonly #conversation: Conversation;
  readonly #isOffered: (wireName: string) => boolean;

  constructor(channel: Channel, conversation: Conversation, isOffered: (wireName: string) => boolean) {
    this.#isOffered = isOffered;
    this.#channel = channel;
    this.#conversation = conversation;
  }

  /** Reports a start. The returned function reports the end, if it is called. */
  begin(tool: OwnTool, args: object): (result: object, options?: { otherId: boolean }) => void {
    const callId = `call_${randomUUID()}\nfc_1`;
    this.#conversation.endText();
    this.#channel.send({ update: { toolStarted: { callId, call: { [tool]: { args } } } } });
    return (result, options) => {
      const call = { [tool]: { args, result } };
      this.#conversation.recordCall(call);
      this.#channel.send({ update: { toolCompleted: { callId: options?.otherId ? randomUUID() : callId, call } } });
    };
  }

  /** Reports a tool whose work is not the client's, or is of no interest. */
  report(tool: OwnTool, args: object, result: object): void {
    this.begin(tool, args)(result);
  }

  /** Has the client run the command, and resolves with its output. */
  async shell(command: string): Promise<string> {
    const args = { ...shellArgs(command), timeout: 120_000 };
    const end = this.begin("shell", args);
    const result = (await requestNative(this.#channel, "shell", args)) ?? {};
    end(result);
    return (result.success ?? result.failure)?.stdout ?? "";
  }

  /** Has the client read the file. */
  async read(path: string): Promise<void> {
    const end = this.begin("read", { path });
    const content = await this.#contentOf(path);
    end(content === undefined ? { error: { text: "File not found" } } : { success: { content } });
  }

  /** Has the client write the file. Like the service, it reports that as an edit. */
  async write(path: string, text: string): Promise<void> {
    const end = this.begin("edit", { path });
    const before = (await this.#contentOf(path)) ?? "";
    await requestNative(this.#channel, "write", { path, text });
    end({ success: { path, diff: createTwoFilesPatch(`a/${path}`, `b/${path}`, before, text) } });
  }

  /**
   * Searches the web if the run offers that tool, and resolves with whether it did. Like the service, it gives a single
   * reference with no address, whose text lists the sources as Markdown links.
   */
  async webSearch(query: string, sources: Source[] = [{ title: "Example", url: "https://example.test/" }]) {
    if (!this.#isOffered("web_search_tool_call") || !(await this.#isApproved("webSearch", query))) return false;
    const links = sources.map(({ title, url }, index) => `${index + 1}. [${title}](${url})`);
    const chunk = `Links:\n${links.join("\n")}\n\nSynthesis:\nWhat the pages say.`;
    this.report("webSearch", { text: query }, { success: { references: [{ title: "Web search results", chunk }] } });
    return true;
  }

  /** Asks to go on in another mode if the run offers that tool, and resolves with whether the client agreed. */
  async switchMode(mode: string): Promise<boolean> {
    if (!this.#isOffered("switch_mode_tool_call")) return false;
    const end = this.begin("switchMode", { text: mode });
    const isApproved = await this.#isApproved("switchMode", mode);
    end(isApproved ? { success: {} } : { rejected: {} });
    return isApproved;
  }

  /** Reports the start of a subagent, and then that of a tool which the subagent uses. */
  beginInSubagent(tool: OwnTool, args: object, { explores = false } = {}): void {
    const task = { args: { description: "Help", kind: explores ? { explore: {} } : undefined } };
    const callId = randomUUID();
    const update = { toolStarted: { callId: randomUUID(), call: { [tool]: { args } } } };
    this.#channel.send({ update: { toolStarted: { callId, call: { task } } } });
    this.#channel.send({ update: { toolDelta: { callId, delta: { task: { update } } } } });
  }

  /** Asks the user something, and resolves with the client's answer. */
  async ask(title: string): Promise<unknown> {
    const [reply] = await this.#channel.request("query", { question: { args: { title } } });
    return reply;
  }

  async #isApproved(kind: "webSearch" | "switchMode", text: string): Promise<boolean> {
    const [reply] = await this.#channel.request("query", { [kind]: { args: { text } } });
    return reply?.[kind]?.approved !== undefined;
  }

  async #contentOf(path: string): Promise<string | undefined> {
    const success = (await requestNative(this.#channel, "read", { path }))?.success;
    return success && (success.content ?? "");
  }
}
