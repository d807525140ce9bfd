// Short forms of what a host sends and what a backend reports.
import { BridgeError } from "../../../src/contract/errors.ts";

export const text = (value) => ({ type: "text", text: value });
export const transient = (value) => ({ ...text(value), transient: true });
export const image = (data) => ({ type: "image", mediaType: "image/png", data });
export const toolCall = (id, input = {}) => ({ type: "tool-call", id, name: "read", input });
export const tool = (name) => ({ name, inputSchema: { type: "object" } });
export const model = (window, id = "m") => ({ id, params: [], window });

const toParts = (parts) => parts.map((part) => (typeof part === "string" ? text(part) : part));
export const user = (...parts) => ({ role: "user", content: toParts(parts) });
export const assistant = (...parts) => ({ role: "assistant", content: toParts(parts) });
export const result = (callId, ...parts) => ({ role: "tool", callId, content: toParts(parts) });

export const CURSOR_TOOLS = { mode: "agent", sandbox: false };

export const says = (delta) => ({ type: "text", delta });
export const thinks = (delta) => ({ type: "thinking", delta });
export const names = (id, name = "read") => ({ type: "call-named", id, name });
export const calls = (id, name = "read") => ({ type: "call", id, name, input: { id } });
export const finishes = (more = {}) => ({ type: "finished", untakenSteers: [], ...more });
export const fails = (code) => ({ type: "failed", error: new BridgeError(code) });
export const answers = (delta = "Done") => [says(delta), finishes()];

export const usage = (n, more = {}) => ({
  input: 1000 * n,
  output: 100 * n,
  cacheRead: 500 * n,
  cacheWrite: 200 * n,
  reasoning: 10 * n,
  ...more,
});
export const uses = (n, more) => ({ type: "model-call-ended", usage: usage(n, more) });

export const card = (id, state, more = {}) => ({
  id,
  kind: "read",
  tool: more.kind ?? "read",
  subject: `${id}.txt`,
  state,
  output: "",
  ...more,
});
export const starts = (id, more) => ({ type: "card", card: card(id, "running", more) });
export const ends = (id, more) => ({ type: "card", card: card(id, "done", more) });
