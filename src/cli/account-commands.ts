import { type Command, InvalidArgumentError } from "commander";

const JSON_HELP = "print JSON";
const MAX_DAYS = 400;

type Json = { json?: boolean };

export function addAccountCommands(program: Command): void {
  program
    .command("login")
    .description("sign in to Cursor with your browser, or with an API key")
    .option("--key", "read an API key instead: from a hidden prompt, or from a pipe")
    .addHelpText("after", "\nExample:\n  anycursor login --key < key.txt")
    .action(async (options: { key?: boolean }) => (await import("./login.ts")).login(options));

  program
    .command("logout")
    .description("remove the stored login")
    .addHelpText("after", "\nExample:\n  anycursor logout")
    .action(async () => (await import("./login.ts")).logout());

  program
    .command("models")
    .description("list the models, with their context, prices and thinking levels")
    .option("--json", JSON_HELP)
    .addHelpText("after", "\nExample:\n  anycursor models | grep claude")
    .action(async (options: Json) => (await import("./models.ts")).models(options));

  program
    .command("sync-models")
    .description("fetch your account's models now, and show what changed")
    .option("--json", JSON_HELP)
    .addHelpText("after", "\nExample:\n  anycursor sync-models")
    .action(async (options: Json) => (await import("./models.ts")).syncModels(options));

  program
    .command("usage")
    .description("show tokens and their list price, by day and model")
    .option("--days <n>", "how many days to show, today included", parseDays, 30)
    .option("--json", JSON_HELP)
    .addHelpText("after", "\nExample:\n  anycursor usage --days 7")
    .action(async (options: Json & { days: number }) => (await import("./usage.ts")).usage(options));
}

function parseDays(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_DAYS) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_DAYS}.`);
}
