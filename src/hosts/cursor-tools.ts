// What every host does when Cursor works with its own tools.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { StepEvent, HostRequest } from "../contract/step.ts";
import { attempt, writeInPrivateFolder } from "../system/files.ts";
import type { Paths } from "../system/paths.ts";

export interface ToolOffer {
  /** Goes in front of each host tool's name, so that none can be mistaken for one of Cursor's own tools. */
  prefix: string;
  /** The host's tools that Cursor has its own form of. */
  hidden: readonly string[];
  /** The host's tools that the model is told to prefer to Cursor's own tools for the same job. */
  preferred?: readonly string[];
}

/** Runs a step with the host's other tools under prefixed names, and gives their calls the host's names back. */
export async function* offeringTools(
  request: HostRequest,
  { prefix, hidden, preferred = [] }: ToolOffer,
  step: (request: HostRequest) => AsyncIterable<StepEvent>,
): AsyncGenerator<StepEvent> {
  const offered = (request.tools ?? []).filter(({ name }) => !hidden.includes(name));
  const favourites = offered.flatMap(({ name }) => (preferred.includes(name) ? prefix + name : []));
  const advice = [
    offered.length > 0 && `Where a tool named above is offered to you, its name starts with ${prefix}.`,
    favourites.length > 0 && `Prefer ${favourites.join(" and ")} to your own tools for the same job.`,
  ];
  const tools = offered.map((tool) => ({ ...tool, name: prefix + tool.name }));
  const instructions = [request.instructions, ...advice].filter(Boolean).join("\n\n");
  for await (const event of step({ ...request, tools, instructions })) {
    const isCall = event.type === "tool-start" || event.type === "tool-call";
    yield isCall ? { ...event, name: event.name.slice(prefix.length) } : event;
  }
}

/** The warning that the host's permissions do not apply. Each host gets it once on this machine, and undefined after that. */
export function firstUseNotice(host: string, { notices }: Paths): string | undefined {
  const stamp = join(notices, `cursor-tools-in-${host.toLowerCase()}`);
  if (existsSync(stamp)) return undefined;
  attempt(() => writeInPrivateFolder(stamp, ""));
  return `Cursor runs its own tools here. It edits files and runs commands without asking: ${host}'s permissions and tool switches do not apply.`;
}
