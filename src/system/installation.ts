// Facts about this copy of anycursor.
import { createRequire } from "node:module";
import { join } from "node:path";

export const PACKAGE_FOLDER = join(import.meta.dirname, "..", "..");
/** The script behind the `anycursor` command, for starting it again without relying on PATH. */
export const COMMAND_SCRIPT = join(PACKAGE_FOLDER, "dist", "cli", "main.js");

export const { version: VERSION } = createRequire(import.meta.url)("../../package.json") as { version: string };
