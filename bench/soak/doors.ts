// The two ways into a bridge: as a host with sessions, and as an HTTP client with none.
import type { HostBridge } from "../../src/bridge.ts";
import type { Message, ToolCall } from "../../src/contract/step.ts";
import { textOf } from "../../src/contract/step.ts";
import { type ChatMessage, chat } from "../chat-client.ts";
import { TOOLS } from "../work.ts";

export interface Step {
  instructions: string;
  messages: Message[];
  isSummary: boolean;
  isSide: boolean;
  abortAtFirstText: boolean;
}

export interface Reply {
  text: string;
  calls: ToolCall[];
  failure?: string;
}

export interface Door {
  step(step: Step): Promise<Reply>;
  endTurn?(): Promise<void>;
  forget?(): Promise<void>;
  /** The door of a new session. */
  fork?(): Door;
  labelsSideRequests?: boolean;
}

export function sessionDoor(bridge: HostBridge, sessionId: string): Door {
  return {
    async step({ instructions, messages, isSummary, isSide, abortAtFirstText }) {
      const abort = new AbortController();
      const purpose = isSummary ? "summary" : isSide ? "side-request" : "chat";
      const reply: Reply = { text: "", calls: [] };
      for await (const event of bridge.step(
        { sessionId, instructions, messages, purpose, tools: TOOLS },
        abort.signal,
      )) {
        if (event.type === "text") reply.text += event.delta;
        if (event.type === "text" && abortAtFirstText) abort.abort();
        if (event.type === "tool-call") reply.calls.push(event);
        if (event.type === "failed") reply.failure = event.error.code;
      }
      return reply;
    },
    endTurn: () => bridge.release(sessionId),
    forget: () => bridge.forget(sessionId),
    fork: () => sessionDoor(bridge, `${sessionId}-fork`),
    labelsSideRequests: true,
  };
}

export function httpDoor(url: string): Door {
  return {
    async step({ instructions, messages, abortAtFirstText }) {
      const all: ChatMessage[] = [{ role: "system", content: instructions }, ...messages.map(toChatMessage)];
      const reply = await chat(url, all, () => abortAtFirstText);
      const calls = reply.calls.map(
        ({ id, function: call }): ToolCall => ({
          type: "tool-call",
          id,
          name: call.name,
          input: JSON.parse(call.arguments),
        }),
      );
      return { ...reply, calls };
    },
  };
}

function toChatMessage(message: Message): ChatMessage {
  // This client sends a message as one text, in which a plugin's part could not be told from an edit.
  if (message.role === "user") return { role: "user", content: textOf(message.content.slice(0, 1)) };
  if (message.role === "tool") return { role: "tool", content: textOf(message.content), tool_call_id: message.callId };
  const calls = message.content.filter((part) => part.type === "tool-call");
  return {
    role: "assistant",
    content: textOf(message.content.filter((part) => part.type === "text")),
    tool_calls: calls.map(({ id, name, input }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    })),
  };
}
