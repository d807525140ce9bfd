// Requests for the client's built-in work, as opposed to the host's tools.
import { randomUUID } from "node:crypto";
import type { Channel } from "./channel.ts";
import type { ExecArgs, ExecResults } from "./messages.ts";

export type NativeKind = keyof ExecArgs;
export type NativeArgs<Kind extends NativeKind> = Partial<ExecArgs[Kind]>;

type Reply<Kind extends NativeKind> = ExecResults[Kind] & { thrown?: string };
export type NativeResult<Kind extends NativeKind> = Kind extends "shellStream"
  ? Reply<Kind>[]
  : Reply<Kind> | undefined;

/** The client expects the server to have parsed the command already. */
export function shellArgs(command: string, callId: string = randomUUID()): ExecArgs["shell"] {
  const parsed = { commands: [{ name: command.split(" ")[0], fullText: command }] };
  return { command, parsed, simpleCommands: [command], timeout: 10_000, callId };
}

export async function requestNative<Kind extends NativeKind>(
  channel: Channel,
  kind: Kind,
  args: NativeArgs<Kind>,
): Promise<NativeResult<Kind>> {
  const defaults = "command" in args && typeof args.command === "string" ? shellArgs(args.command) : {};
  const replies = await channel.request("exec", { [kind]: { ...defaults, ...args } });
  const results = replies.map((reply) => reply[kind] ?? reply);
  return (kind === "shellStream" ? results : results[0]) as NativeResult<Kind>;
}
