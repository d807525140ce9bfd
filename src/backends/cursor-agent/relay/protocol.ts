// What the bridge and the relay say to each other over loopback: the run's secret, then a JSON object per line.
import type { Tool } from "../../../contract/step.ts";
import type { ToolResult } from "../../../contract/ports.ts";

export const SERVER_NAME = "anycursor";
/** In the real project our server comes in a plugin, and the CLI then gives it a longer name. */
export const PLUGIN_NAME = "anycursor";
export const PLUGIN_SERVER_NAME = `plugin-${PLUGIN_NAME}-${SERVER_NAME}`;
/** Holds `<port>:<secret>`. */
export const TICKET_VARIABLE = "ANYCURSOR_RELAY_TICKET";

export type ToRelay = { type: "welcome"; tools: Tool[] } | { type: "result"; id: string; result: ToolResult };

export type FromRelay =
  | { type: "call"; id: string; name: string; input: unknown }
  /** The CLI no longer waits for that call. */
  | { type: "given-up"; id: string };
