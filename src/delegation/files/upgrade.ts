// Version 1 of a task's record names two git trees, which hold the files as git's filters and settings cleaned them.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { FileTree } from "./apply.ts";
import { removeTree } from "./disk.ts";
import { Git, type GitContext, makeGitFolder, splitList } from "./git.ts";
import { type FileChange, isSame, type Version, VersionStore } from "./versions.ts";

interface Trees {
  base?: string;
  result?: string;
}

/** The copy's index, which exists only while a copy is there that a killed process left. */
const indexIn = (home: string): string => join(home, "worktree.index");

/** Stores each changed file's start and result, as git would check them out. */
export async function readTrees(home: string, root: string, trees: Trees, context: GitContext): Promise<FileChange[]> {
  const objects = { GIT_OBJECT_DIRECTORY: join(home, "objects") };
  const git = new Git(root, context, objects);
  const store = new VersionStore(home);
  const copy = join(home, "worktree");
  let { result } = trees;
  const hasCopy = existsSync(indexIn(home)) && existsSync(copy);
  if (hasCopy) {
    const GIT_DIR = await git.text(["rev-parse", "--absolute-git-dir"]);
    const inCopy = new Git(copy, context, { ...objects, GIT_DIR, GIT_WORK_TREE: copy, GIT_INDEX_FILE: indexIn(home) });
    await inCopy.run([
      "-c",
      "core.sparseCheckout=false",
      "-c",
      "core.splitIndex=false",
      "add",
      "--all",
      "--ignore-errors",
    ]);
    result = await inCopy.text(["write-tree"]);
  }
  if (!trees.base || !result || trees.base === result) return [];
  try {
    return await readDifference(git, trees.base, result, store);
  } catch (error) {
    // The trees borrow from the user's repository, which may have pruned what they need since.
    if (hasCopy || !existsSync(store.patchFile)) throw error;
    return readPatch(home, root, store, context);
  }
}

/** For when the record has the changes. */
export function forgetCopy(home: string): void {
  rmSync(indexIn(home), { force: true });
}

async function readDifference(git: Git, base: string, result: string, store: VersionStore): Promise<FileChange[]> {
  const entries = await git.list(["diff-tree", "-r", "-z", base, result]);
  const changes: FileChange[] = [];
  for (let index = 0; index < entries.length; index += 2) {
    const [startMode, resultMode, startId, resultId] = `${entries[index]}`.slice(1).split(" ");
    const path = `${entries[index + 1]}`;
    const read = async (mode = "", id = ""): Promise<Version | undefined> => {
      // Anything else is a missing file or a submodule.
      if (!/^1[02]0/.test(mode)) return undefined;
      const args = mode === "120000" ? ["blob", id] : ["--filters", `--path=${path}`, id];
      return store.addBytes(Number.parseInt(mode, 8), await git.bytes(["cat-file", ...args]));
    };
    changes.push({ path, start: await read(startMode, startId), result: await read(resultMode, resultId) });
  }
  return changes.filter((change) => !isSame(change.start, change.result));
}

/** Applies the patch to a scratch copy of the files that it names, as they are now. */
async function readPatch(home: string, root: string, store: VersionStore, context: GitContext): Promise<FileChange[]> {
  const scratch = join(home, "patched");
  await removeTree(scratch);
  makeGitFolder(join(scratch, ".git"));
  try {
    const git = Git.ofCopy(scratch, context);
    const listed = splitList(await git.bytes(["apply", "--numstat", "-z", store.patchFile]));
    const paths = new Set(listed.map((entry) => entry.replace(/^\S+\t\S+\t/, "")));
    const starts = [...paths].map((path) => ({ path, start: store.addFile(join(root, path)) }));
    const writes = starts.flatMap(({ path, start }) => (start ? { path, result: start } : []));
    new FileTree(scratch, store, "upgrade").write(writes, "");
    const apply = ["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", store.patchFile];
    if ((await git.run([...apply, "--check"])).code !== 0 && (await git.run([...apply, "--check", "-R"])).code === 0)
      return [];
    await git.bytes(apply);
    return starts.map((change) => ({ ...change, result: store.addFile(join(scratch, change.path)) }));
  } finally {
    await removeTree(scratch);
  }
}
