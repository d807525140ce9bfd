import type { Config, Hooks, ToolContext, ToolDefinition, ToolResult } from "@opencode-ai/plugin";
import { BridgeError } from "../../contract/errors.ts";
import type { Job } from "../../delegation/contract.ts";
import { describeCancellation, describeOutcome } from "../../delegation/describe.ts";
import { TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA } from "../../delegation/tool.ts";
import type { Project } from "./project.ts";

/** Matches the tool, under a key of its own, so that a user's rule for one mode leaves ours for the other. */
const OUR_RULE = `${TOOL_NAME}*`;

export function delegateHooks(project: Project): Pick<Hooks, "tool" | "tool.definition"> {
  const tool: ToolDefinition = {
    description: TOOL_DESCRIPTION,
    // The typings ask for zod here, which would load at OpenCode's start. So the schema is set in the hook below.
    args: {},
    execute: (input, context) => run(project, input, context),
  };
  return {
    tool: { [TOOL_NAME]: tool },
    "tool.definition": async ({ toolID }, definition) => {
      if (toolID === TOOL_NAME) Object.assign(definition, { jsonSchema: TOOL_SCHEMA });
    },
  };
}

/** OpenCode allows whatever has no rule, and the last rule that matches wins. So ours go before the user's. */
export function askBeforeDelegating(config: Config): void {
  const rules = Object.entries<unknown>(config.permission ?? {});
  // Cursor's tools would pass by the user's restrictions, so a blanket "allow" holds only where there are none.
  const restricts = rules.some(([, action]) => action !== "allow");
  const position = restricts ? rules.findIndex(([name, action]) => name === "*" && action === "allow") + 1 : 0;
  config.permission = Object.fromEntries(rules.toSpliced(position, 0, [OUR_RULE, "ask"]));
  // A global rule also overrides the one by which this read-only agent denies all other tools.
  const explore = config.agent?.explore;
  const permission = Object.fromEntries([[OUR_RULE, "deny"], ...Object.entries(explore?.permission ?? {})]);
  config.agent = { ...config.agent, explore: { ...explore, permission } };
}

async function run(project: Project, input: object, context: ToolContext): Promise<ToolResult> {
  const { delegate } = await import("../../delegation/delegate.ts");
  const outcome = await delegate(input, {
    env: process.env,
    folder: context.directory,
    signal: context.abort,
    step: (request, signal) => project.step(request, signal),
    approve: (job) => approve(job, context),
    // OpenCode shows nothing of a plugin's tool while it runs.
    progress: project.notify,
  });
  if (outcome.status === "cancelled") project.notify(describeCancellation(outcome));
  if (outcome.status !== "completed") throw new Error(describeOutcome(outcome));
  return { title: outcome.handle, output: describeOutcome(outcome) };
}

async function approve(job: Job, context: ToolContext): Promise<void> {
  if (context.agent === "plan" && job.mode !== "plan") {
    const remedy = 'Set `mode` to "plan", or have the user switch to the build agent.';
    throw new BridgeError("invalid-request", "the plan agent may not have Cursor make changes", { remedy });
  }
  context.abort.throwIfAborted();
  // An undefined value here would break OpenCode's list of questions.
  const metadata = { task: job.task, isolate: job.isolate };
  const asking = context.ask({ permission: TOOL_NAME, patterns: [job.mode], always: [job.mode], metadata });
  // After an abort the question may never be answered, and the task would stay held.
  const aborted = new Promise((resolve) => context.abort.addEventListener("abort", resolve));
  await Promise.race([asking, aborted]);
  context.abort.throwIfAborted();
}
