import type { RunRequest } from "../../contract/ports.ts";
import type { CliFolder } from "./cli-folder.ts";
import { listedIdOf } from "./read-models.ts";

const ALWAYS = ["--print", "--output-format", "stream-json", "--stream-partial-output", "--trust", "--approve-mcps"];
/** No `--force`: a tool that our config does not allow stays refused. Cursor rejects a list without the look-up tool. */
const HOST_TOOLS_ONLY = ["--allowed-tools", "mcp_tool_call,get_mcp_tools_tool_call"];

/** How the CLI is started for a run, and where. */
export function argumentsFor(
  { model, native, workspace }: RunRequest,
  folder: CliFolder,
  chatId: string | undefined,
): { args: string[]; cwd: string } {
  const cwd = (native && workspace) || folder.workspace;
  const args = [
    ...ALWAYS,
    ...(native ? ["--force", "--plugin-dir", folder.plugin] : HOST_TOOLS_ONLY),
    ...(native?.mode === "plan" ? ["--mode", "plan"] : []),
    ...(native?.sandbox ? ["--sandbox", "enabled"] : []),
    "--workspace",
    cwd,
    "--model",
    listedIdOf(model),
    ...(chatId ? ["--resume", chatId] : []),
  ];
  return { args, cwd };
}
