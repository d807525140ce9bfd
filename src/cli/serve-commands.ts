import { type Command, InvalidArgumentError } from "commander";

const DEFAULT_PORT = 32124;

export function addServeCommands(program: Command): void {
  program
    .command("serve")
    .description("serve Cursor's models to OpenAI and Anthropic clients on this machine")
    .option("-p, --port <number>", "the port on 127.0.0.1; 0 takes any free one", toPort, DEFAULT_PORT)
    .addHelpText("after", "\nExample:\n  anycursor serve --port 8080")
    .action(async ({ port }: { port: number }) => (await import("./serve.ts")).serve(port));

  program
    .command("token")
    .description("print the token that the server's clients use as their API key")
    .option("--json", "print it as a JSON object")
    .addHelpText("after", '\nExample:\n  export OPENAI_API_KEY="$(anycursor token)"')
    .action(async (options: { json?: boolean }) => (await import("./token.ts")).printToken(options));
}

function toPort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 0 to 65535.");
}
