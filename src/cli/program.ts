import { Command, Option } from "commander";
import { THINKING_LEVELS } from "../contract/step.ts";
import { toBridgeError } from "../contract/errors.ts";
import { addAccountCommands } from "./account-commands.ts";
import type { AskOptions } from "./ask.ts";
import { addDelegateCommands } from "./delegate-commands.ts";
import { complain } from "./output.ts";
import { addServeCommands } from "./serve-commands.ts";
import { addSetupCommands } from "./setup-commands.ts";
import { VERSION } from "./version.ts";

export async function run(argv: string[]): Promise<void> {
  const program = new Command("anycursor")
    .description("Use the models of your Cursor subscription in the tool you prefer.")
    .version(VERSION)
    .showHelpAfterError("Run anycursor --help for usage.");

  program
    .command("ask")
    .description("ask a model one question; it has no tools and sees no files")
    .argument("[prompt...]", "the question; anything piped in is added to it")
    .option("-m, --model <id>", "the model, such as composer-2.5 or gpt-5.5@1m")
    .addOption(new Option("--thinking <level>", "how hard the model thinks").choices(THINKING_LEVELS))
    .option("--json", "print the answer and its token usage as one JSON object")
    .addHelpText("after", '\nExample:\n  git diff | anycursor ask "Write a commit message for this change"')
    .action(async (words: string[], options: AskOptions) => (await import("./ask.ts")).ask(words.join(" "), options));

  addDelegateCommands(program);
  addAccountCommands(program);
  addSetupCommands(program);
  addServeCommands(program);

  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader such as `head` that has had enough is no failure.
    if (error.code !== "EPIPE") complain(`cannot write the output: ${error.message}`);
  });
  try {
    await program.parseAsync(argv);
  } catch (thrown) {
    const { code, message } = toBridgeError(thrown);
    complain(`${message} (${code})`);
  }
}
