// The engine's entry point. It owns its process, so it may change globals that a plugin must leave alone.
import { format } from "node:util";
import { removeIfPossible } from "../../../system/files.ts";
import { onLines } from "../../shared/lines.ts";
import { type Command, HTTP1_FLAG } from "../protocol.ts";
import { useProxyFromEnvironment } from "./proxy.ts";
import { flushReports, report } from "./reports.ts";

const HARMLESS = new Set(["AbortError", "WriteIterableClosedError"]);
const EXIT_LIMIT_MS = 2000;
const scratch = process.env.CURSOR_DATA_DIR ?? "";

function exit(code: number): void {
  if (scratch) removeIfPossible(scratch);
  flushReports();
  process.exit(code);
}

/** The SDK lets these two escape from timers and closed streams while its runs are healthy. */
function onStrayError(thrown: unknown): void {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const isHarmless = HARMLESS.has(error.name) || HARMLESS.has(error.constructor.name);
  report({ type: "log", level: isHarmless ? "warn" : "error", message: `stray ${error.name}` });
  report({ type: "log", level: "debug", message: error.stack ?? error.message });
  if (isHarmless) return;
  report({ type: "fatal", message: error.message });
  exit(1);
}

delete process.env.BUN_BE_BUN;
process.on("uncaughtException", onStrayError);
process.on("unhandledRejection", onStrayError);
// Ctrl+C reaches the whole process group, and what it means is for the host to decide.
process.on("SIGINT", () => {});
for (const method of ["log", "info", "debug", "warn", "error"] as const) {
  Object.assign(console, {
    [method]: (...parts: unknown[]) => report({ type: "log", level: "debug", message: format(...parts) }),
  });
}

const proxied = await useProxyFromEnvironment();
// Loaded last, so that the SDK meets the globals as changed above.
const { Engine } = await import("./engine.ts");
const engine = new Engine({ http1: proxied || process.argv.includes(HTTP1_FLAG), scratch });

onLines(process.stdin, (line) => engine.handle(JSON.parse(line) as Command));
process.stdin.on("end", () => {
  setTimeout(exit, EXIT_LIMIT_MS, 0);
  void engine.cancelAll().then(() => exit(0));
});
