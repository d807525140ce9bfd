import type { Command } from "commander";
import type { DoctorOptions } from "../doctor/doctor.ts";
import type { SetupOptions } from "../setup/setup.ts";

export function addSetupCommands(program: Command): void {
  program
    .command("setup")
    .description("add anycursor to a tool's config, after showing the change")
    .argument("[tool]", "opencode or pi; by default, every supported tool that is installed")
    .option("-y, --yes", "make the change without asking")
    .option("--dry-run", "show the change and write nothing")
    .option("--remove", "take anycursor out of the config")
    .addHelpText("after", "\nExample:\n  anycursor setup opencode --dry-run")
    .action(async (tool: string | undefined, options: SetupOptions) =>
      (await import("../setup/setup.ts")).setup(tool, options),
    );

  program
    .command("doctor")
    .description("check this installation, and say how to mend what is wrong")
    .option("--live", "also try tools, images and more on your account, with a few small requests")
    .option("--compaction", "as --live, and also fill a context window to see Cursor compact it; costs far more")
    .option("-y, --yes", "send those requests without asking")
    .option("--json", "print the report as one JSON object")
    .addHelpText("after", "\nExample:\n  anycursor doctor --live > report.txt")
    .action(async (options: DoctorOptions) => (await import("../doctor/doctor.ts")).doctor(options));
}
