// Installs and builds, so that `npm start` and `npm test` work in a fresh clone.
// It runs on Node 20: the Node that the project needs is one of the packages that it installs.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");
const stamp = join(root, "node_modules", ".installed-from");
const lock = createHash("sha256")
  .update(readFileSync(join(root, "package-lock.json")))
  .digest("hex");

function npm(command) {
  const { status } = spawnSync(`npm ${command}`, { cwd: root, shell: true, stdio: ["ignore", "inherit", "inherit"] });
  if (status !== 0) process.exit(status ?? 1);
}

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== lock) {
  console.error("Installing dependencies, Node 22 and OpenCode among them. This happens once.");
  npm("ci --include=dev --ignore-scripts=false --no-audit --no-fund --loglevel=error");
  writeFileSync(stamp, lock);
}
npm("run --silent build");
