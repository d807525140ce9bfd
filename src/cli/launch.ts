import type { Integration } from "../integrations/shared/integration.ts";
import { INTEGRATIONS } from "../integrations/index.ts";
import { launchTool } from "../launch/launch.ts";
import { ConfigError } from "../system/jsonc.ts";
import { findProgram } from "../system/programs.ts";
import { canAsk } from "../terminal/questions.ts";
import { complain, INTERRUPTED, tell } from "../terminal/output.ts";

export async function launch(id: string | undefined, args: string[], { model }: { model?: string }): Promise<void> {
  const integration = id === undefined ? await offerIntegrations() : findIntegration(id);
  if (!integration) return;
  const program = findProgram(integration.id, process.env);
  if (!program) {
    return complain(
      `${integration.name} is not installed, or not on PATH. To install it:\n\n  ${integration.installCommand}\n`,
    );
  }
  // Once the terminal has closed, every write fails, and the clean-up must still run.
  process.stderr.on("error", () => {});
  try {
    process.exitCode = await launchTool({ integration, program, args, model }, tell);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    complain(`${error.message}. ${error.remedy}`);
  }
}

function findIntegration(id: string): Integration | undefined {
  const integration = INTEGRATIONS.find((each) => each.id === id);
  const ids = INTEGRATIONS.map((each) => each.id).join(", ");
  if (!integration) complain(`There is no client ${JSON.stringify(id)}. Choose one of: ${ids}.`);
  return integration;
}

/** Undefined, with the exit code set, if none was chosen. */
async function offerIntegrations(): Promise<Integration | undefined> {
  const installed = INTEGRATIONS.filter(({ id }) => findProgram(id, process.env));
  if (installed.length === 0 || !canAsk()) {
    complain(listChoices(installed));
    return undefined;
  }
  const { isCancel, select } = await import("@clack/prompts");
  const options = installed.map(({ id, name }) => ({ value: id, label: name, hint: `anycursor launch ${id}` }));
  const choice = await select({
    message: "Which tool should run on Cursor's models?",
    options,
    output: process.stderr,
  });
  if (isCancel(choice)) process.exitCode = INTERRUPTED;
  return installed.find(({ id }) => id === choice);
}

function listChoices(installed: Integration[]): string {
  const commands = installed.map(({ id }) => `  anycursor launch ${id}`);
  if (commands.length > 0) return `Name the tool to start. These are installed:\n\n${commands.join("\n")}\n`;
  const lines = INTEGRATIONS.map(({ name, installCommand }) => `  ${name.padEnd(12)} ${installCommand}`);
  return `No coding tool was found on PATH. Install one of these:\n\n${lines.join("\n")}\n`;
}
