import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Job } from "../../delegation/contract.ts";
import { describeOutcome } from "../../delegation/describe.ts";
import { TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA } from "../../delegation/tool.ts";
import { DEFAULT_MODEL } from "../../models/catalog.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import { PROVIDER_ID } from "../provider.ts";
import { toModel } from "./models.ts";
import type { Session } from "./session.ts";
import { toUsage } from "./to-usage.ts";

const ALLOW_FLAG = "cursor-allow-delegate";
const PROGRESS_LINES = 8;
const TASK_IN_A_DIALOG = 1500;

export function registerDelegateTool(pi: ExtensionAPI, session: Session): void {
  // pi has room for one dialog, and parallel calls would replace each other's.
  let dialogs: Promise<unknown> = Promise.resolve();
  async function approve(job: Job, context: ExtensionContext, signal: AbortSignal): Promise<void> {
    const isPlanning = context.model?.provider === PROVIDER_ID && session.tools === "cursor" && session.mode === "plan";
    if (isPlanning && job.mode !== "plan")
      throw new Error('In plan mode Cursor may make no changes. Set `mode` to "plan".');
    if (pi.getFlag(ALLOW_FLAG) === true) return;
    const answer = dialogs.then(() => confirm(job, context, signal));
    dialogs = answer.catch(() => {});
    await answer;
  }

  const execute: ToolDefinition["execute"] = async (
    _id,
    input,
    signal = new AbortController().signal,
    update,
    context,
  ) => {
    const { delegate } = await import("../../delegation/delegate.ts");
    const apiKey = await context.modelRegistry.getApiKeyForProvider(PROVIDER_ID);
    const lines: string[] = [];
    let model = session.settings.model ?? DEFAULT_MODEL;
    const outcome = await delegate(input, {
      env: process.env,
      folder: context.cwd,
      signal,
      step(request, stop) {
        model = request.model ?? model;
        return session.step({ ...request, model: session.idToSend(model), apiKey }, stop);
      },
      approve: (job) => approve(job, context, signal),
      progress(line) {
        lines.push(line);
        update?.({ content: [{ type: "text", text: lines.slice(-PROGRESS_LINES).join("\n") }], details: undefined });
      },
    });
    // The listed price only divides the cost, so for an alias any model's will do.
    const priced = session.models().find(({ id }) => id === model) ?? session.models()[0];
    return {
      content: [{ type: "text", text: describeOutcome(outcome) }],
      details: undefined,
      isError: outcome.status !== "completed",
      usage: outcome.usage && priced && toUsage(toModel(priced), outcome.usage),
    };
  };

  pi.registerFlag(ALLOW_FLAG, { type: "boolean", description: "Let models hand tasks to Cursor without asking" });
  pi.registerTool({
    name: TOOL_NAME,
    label: "Cursor",
    description: TOOL_DESCRIPTION,
    parameters: TOOL_SCHEMA,
    execute,
  });
}

async function confirm(job: Job, { hasUI, ui, cwd }: ExtensionContext, signal: AbortSignal): Promise<void> {
  if (!hasUI) {
    throw new Error(`Delegation needs the user's permission, and pi cannot ask here. Start pi with --${ALLOW_FLAG}.`);
  }
  const { task, mode, model, isolate } = job;
  const more = task.length - TASK_IN_A_DIALOG;
  const message = [
    `Cursor will use its own file and shell tools, without asking again, in ${isolate ? "a copy of " : ""}${cwd}.`,
    `Mode: ${mode}${model ? `, model: ${model}` : ""}`,
    "",
    more > 0 ? `${task.slice(0, TASK_IN_A_DIALOG).toWellFormed()}… (${more} more characters)` : task,
  ].join("\n");
  if (await ui.confirm("Hand this task to Cursor?", withoutControlCodes(message), { signal })) return;
  throw new Error("The user did not allow this task to be handed to Cursor.");
}
