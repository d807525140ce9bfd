// A program that runs only after a process of ours has ended and left children behind. See `Watchdog` in child.ts.
import { setTimeout as sleep } from "node:timers/promises";
import type { Orphan } from "./child.ts";
import { isRunning, killTree, sendSignal } from "./process-tree.ts";

const CHECK_EVERY_MS = 25;

async function reap({ pid, tree, graceMs }: Orphan): Promise<void> {
  // It shares our terminal, which it should get the chance to restore.
  if (!tree) return sendSignal(pid, "SIGTERM");
  for (let waited = 0; waited < graceMs && isRunning(pid); waited += CHECK_EVERY_MS) await sleep(CHECK_EVERY_MS);
  killTree(tree);
}

const orphans = JSON.parse(process.argv[2] ?? "[]") as Orphan[];
await Promise.all(orphans.map(reap));
