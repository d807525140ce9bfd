import type { Plugin } from "@opencode/plugin";
import type { ToolContext } from "@opencode/plugin/promise/tool";
import type { Job } from "../../../delegation/contract.ts";
import { TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA } from "../../../delegation/tool.ts";
import { rulesForQuestions, runDelegation } from "../delegate-tool.ts";
import type { Project } from "../project.ts";
import { showNotice } from "./history.ts";

export async function addDelegateTool(context: Plugin.Context, project: Project): Promise<void> {
  await context.tool.transform((editor) => {
    editor.add({
      name: TOOL_NAME,
      description: TOOL_DESCRIPTION,
      input: TOOL_SCHEMA,
      // Otherwise a model could reach the tool only by writing code for `execute`.
      options: { codemode: false },
      execute: async (input, call) => ({
        content: await runDelegation(project, input, {
          agent: call.agent,
          signal: call.signal,
          ask: (permission, job) => ask(context, call, permission, job),
          progress(line) {
            // After Esc, OpenCode has closed the call. The last line then says what became of Cursor's work.
            const shown = call.signal.aborted ? showNotice(context, call.sessionID, line) : call.progress({ line });
            shown.catch(() => {});
          },
        }),
      }),
    });
  });
}

async function ask(context: Plugin.Context, call: ToolContext, action: string, job: Job): Promise<void> {
  const { sessionID, agent, messageID, id } = call;
  // Transforms run in the order of their registration. One registered at the start would not see the user's rules.
  const rules = await context.agent.transform((editor) => {
    editor.update(agent, ({ permissions }) => void permissions.push(...rulesForQuestions(permissions)));
  });
  try {
    // There is no `save`, and so no "Allow always": OpenCode would save it for this one task.
    await context.permission.assert({
      sessionID,
      agent,
      action,
      resources: [job.mode],
      metadata: { task: job.task, isolate: job.isolate },
      source: { type: "tool", messageID, id },
    });
  } finally {
    await rules.dispose();
  }
}
