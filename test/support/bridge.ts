// Drives the built package as a host would.
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { createBridge } from "../../dist/index.js";
import { promptScript } from "../stand-in/index.ts";
import { createWorld } from "./world.ts";

const text = (value) => ({ type: "text", text: value });
export const user = (value, ...more) => ({ role: "user", content: [text(value), ...more] });
export const assistant = (value) => ({ role: "assistant", content: [text(value)] });
export const result = (call, value, ...more) => ({ role: "tool", callId: call.id, content: [text(value), ...more] });
const TOOLS = ["read", "write"].map((name) => ({
  name,
  description: `Does a ${name}.`,
  inputSchema: { type: "object" },
}));

/** A world and a bridge, both closed when the test ends. `open` gives a further bridge on the same state. */
export async function setUp({ standIn, env, settings, finished = onTestFinished } = {}) {
  const world = await createWorld(standIn);
  const bridges = [];
  const open = (options = {}) => {
    bridges.push(createBridge({ settings, ...options, env: { ...world.env, ...env, ...options.env } }));
    return bridges.at(-1);
  };
  finished(async () => {
    await Promise.all(bridges.map((bridge) => bridge.close()));
    await world.close();
  });
  return { world, standIn: world.standIn, bridge: open(), open };
}

/**
 * One world and one engine for the tests of a file that harm neither. Returns a function that starts a test with no
 * conversation, no runs and the given script.
 */
export function useBridge(standInOptions) {
  let context, close;
  beforeAll(async () => {
    context = await setUp({ standIn: standInOptions, finished: (closer) => (close = closer) });
  });
  afterAll(() => close());
  return async (script = promptScript) => {
    const { bridge, standIn, world } = context;
    await bridge.forget("session");
    standIn.requests.length = 0;
    standIn.script = script;
    const earlier = world.actions("session").length;
    return { bridge, standIn, actions: () => world.actions("session").slice(earlier) };
  };
}

/** A conversation. Each `step` appends the given messages, and then the reply unless the step failed. */
export function chat(bridge, request = {}) {
  return {
    bridge,
    messages: [],
    request: { sessionId: "session", tools: TOOLS, ...request },
    /** Called with each event, and a function that aborts the step. */
    onEvent: undefined,
    async step(...added) {
      this.messages.push(...added);
      const abort = new AbortController();
      const events = [];
      for await (const event of this.bridge.step({ ...this.request, messages: this.messages }, abort.signal)) {
        events.push(event);
        await this.onEvent?.(event, () => abort.abort());
      }
      const said = events.flatMap((event) => (event.type === "text" ? event.delta : [])).join("");
      const calls = events.filter((event) => event.type === "tool-call");
      const last = events.at(-1);
      if (last.type === "end") this.messages.push({ role: "assistant", content: [text(said), ...calls] });
      return { ...last, events, text: said, calls };
    },
  };
}
