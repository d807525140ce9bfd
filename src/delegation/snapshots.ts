import { copyFileSync, existsSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { OWNER_ONLY, writeInPrivateFolder } from "../system/files.ts";
import type { Environment } from "../system/paths.ts";
import type { ChangedFile } from "./contract.ts";
import { type Git, gitIn, succeeds } from "./git.ts";

const STATUSES: Record<string, ChangedFile["status"]> = { A: "added", D: "deleted" };

/** The top of the repository whose git knows this folder. Rejects with the reason if there is none. */
export async function findRoot(folder: string, env: Environment): Promise<string> {
  const git = gitIn(folder, env);
  const root = resolve(await git(["rev-parse", "--show-toplevel"]));
  const isIgnored = root !== folder && (await succeeds(git(["check-ignore", "--quiet", folder])));
  if (isIgnored) throw new Error(`the repository in ${root} ignores this folder`);
  return root;
}

/**
 * States of a repository's files, as git trees. Git reads the repository with its own ignore rules and filters, and
 * writes only to an index and an object store in the task's folder.
 */
export class Snapshots {
  readonly root: string;
  readonly objects: string;
  /** Git as the user would run it. */
  readonly theirs: Git;
  readonly #home: string;
  readonly #env: Environment;

  constructor(root: string, home: string, env: Environment) {
    this.root = root;
    this.objects = join(home, "objects");
    this.theirs = gitIn(root, env);
    this.#home = home;
    this.#env = env;
  }

  /** The project as it is now: staged, unstaged and untracked work alike. */
  async ofProject(): Promise<string> {
    writeInPrivateFolder(join(this.objects, "info", "alternates"), `${await this.pathInGit("objects")}\n`);
    const [original, index] = [await this.pathInGit("index"), join(this.#home, "project.index")];
    try {
      if (existsSync(original)) {
        // Git rereads the files that are as new as the index, so the copy must not look newer.
        const second = Math.floor(statSync(original).mtimeMs / 1000);
        copyFileSync(original, index);
        utimesSync(index, second, second);
      }
      return await record(this.#git({ GIT_INDEX_FILE: index }));
    } finally {
      rmSync(index, { force: true });
    }
  }

  /** Git with the repository's settings, at work on another copy of its files. */
  async gitFor(copy: string, index: string): Promise<Git> {
    const GIT_DIR = await this.theirs(["rev-parse", "--absolute-git-dir"]);
    const git = this.#git({ GIT_DIR, GIT_WORK_TREE: copy, GIT_INDEX_FILE: index }, copy);
    return (args, options) => git(["-c", "core.sparseCheckout=false", ...args], options);
  }

  /** Paths are relative to `folder`. */
  async compare(from: string, to: string, folder: string): Promise<ChangedFile[]> {
    const listing = await this.#git()(["diff-tree", "-r", "-z", "--name-status", from, to]);
    return [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, letter = "", path = ""]) => ({
      path: relative(folder, join(this.root, path)),
      status: STATUSES[letter] ?? "modified",
    }));
  }

  async writePatch(from: string, to: string, file: string): Promise<void> {
    // Git writes the file itself, since a patch need not be valid UTF-8.
    const draft = `${file}.tmp`;
    writeFileSync(draft, "", { mode: OWNER_ONLY });
    await this.#git()(["diff-tree", "--patch", "--binary", `--output=${draft}`, from, to]);
    renameSync(draft, file);
  }

  async pathInGit(name: string): Promise<string> {
    return resolve(this.root, await this.theirs(["rev-parse", "--git-path", name]));
  }

  #git(variables: Environment = {}, folder = this.root): Git {
    return gitIn(folder, this.#env, { GIT_OBJECT_DIRECTORY: this.objects, ...variables });
  }
}

/** Stores the files that this git works on, and gives the id of their tree. */
export async function record(git: Git): Promise<string> {
  // Exit code 1 says that something was passed over, such as a nested repository with no commit.
  await git(["add", "--all", "--ignore-errors"], { tolerate: 1 });
  return git(["write-tree"]);
}
