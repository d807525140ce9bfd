import { spawn } from "node:child_process";
import { join } from "node:path";
import { attempt } from "../../system/files.ts";

/** On POSIX the process must lead a group of its own. Windows has no gentle form. */
export function stopTree(pid: number, signal: "SIGTERM" | "SIGKILL"): void {
  if (process.platform !== "win32") return void attempt(() => process.kill(-pid, signal));
  // By its full path, since Windows looks in the working directory first.
  const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
  spawn(taskkill, ["/pid", String(pid), "/t", "/f"], { stdio: "ignore", windowsHide: true }).on("error", () => {});
}
