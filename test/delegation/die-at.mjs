// Loaded ahead of a command, it kills the process just before the n-th change that it makes to the file system.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

let left = Number(process.env.DIE_AT);
for (const name of ["renameSync", "unlinkSync", "symlinkSync", "rmdirSync", "fsyncSync"]) {
  const original = fs[name];
  fs[name] = (...input) => {
    // Storing a version in the task's own folder changes nothing that a later run relies on.
    if (!String(input[0]).endsWith("draft") && --left === 0) process.kill(process.pid, "SIGKILL");
    return original(...input);
  };
}
syncBuiltinESMExports();
