import { removeIfPossible } from "../system/files.ts";
import type { Environment } from "../system/paths.ts";
import type { Workplace } from "./contract.ts";
import { compareStamps, stampFiles } from "./file-stamps.ts";
import { findRoot, Snapshots } from "./snapshots.ts";
import type { HeldTask } from "./task-store.ts";

/** The project itself. Its files are compared before and after, which also shows what commands did. */
export function enterProject(task: HeldTask, env: Environment): Promise<Workplace> {
  return watchWithGit(task, env).catch(() => watchStamps(task.record.folder));
}

async function watchWithGit({ home, record: { folder } }: HeldTask, env: Environment): Promise<Workplace> {
  const snapshots = new Snapshots(await findRoot(folder, env), home, env);
  const before = await snapshots.ofProject();
  return {
    folder,
    async leave() {
      const comparison = snapshots.ofProject().then((after) => snapshots.compare(before, after, folder));
      // The work is where it belongs, so a list that cannot be made does not fail the task.
      const files = await comparison.catch(() => undefined);
      removeIfPossible(snapshots.objects);
      return { files };
    },
  };
}

async function watchStamps(folder: string): Promise<Workplace> {
  const before = await stampFiles(folder);
  return {
    folder,
    async leave() {
      const after = before && (await stampFiles(folder));
      return { files: after && compareStamps(before, after) };
    },
  };
}
