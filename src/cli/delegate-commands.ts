import { type Command, Option } from "commander";
import { MODES } from "../delegation/contract.ts";
import type { DelegateOptions } from "./delegate.ts";

const CWD = ["--cwd <folder>", "the folder that Cursor works in", "."] as const;

export function addDelegateCommands(program: Command): void {
  program
    .command("delegate")
    .description("hand Cursor a task; it edits files and runs commands without asking")
    .argument("[task...]", "what to do; anything piped in is added to it")
    .option("-m, --model <id>", "the model, such as composer-2.5 or gpt-5.5@1m")
    .addOption(new Option("--mode <mode>", "make changes, or only propose a plan").choices(MODES))
    .option("--isolate", "work in a temporary copy of the git repository, and return a patch")
    .option("--handle <handle>", "follow up the task that gave this handle")
    .option(...CWD)
    .option("--json", "print the outcome as one JSON object")
    .addHelpText("after", '\nExample:\n  anycursor delegate --isolate "Add tests for src/parse.ts"')
    .action(async (words: string[], options: DelegateOptions) =>
      (await import("./delegate.ts")).delegateTask(words.join(" "), options),
    );

  program
    .command("mcp")
    .description("offer the cursor_delegate tool to an MCP client, over stdio")
    .option(...CWD)
    .addHelpText("after", "\nExample:\n  claude mcp add cursor -- anycursor mcp")
    .action(async ({ cwd }: { cwd: string }) => (await import("./mcp.ts")).serveMcp(cwd));
}
