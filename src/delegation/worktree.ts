import { copyFileSync, existsSync, renameSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { BridgeError, messageOf } from "../contract/errors.ts";
import { makePrivateFolder, writeAtomically } from "../system/files.ts";
import type { Environment } from "../system/paths.ts";
import type { Changes, Workplace } from "./contract.ts";
import { gitIn, succeeds } from "./git.ts";
import { record, Snapshots } from "./snapshots.ts";
import type { HeldTask, Isolation } from "./task-store.ts";

/**
 * An isolated task's copy of the repository. Unlike one from `git worktree add`, it has a git folder of its own that
 * only borrows the user's objects. So it shares no branches or stash, and a kill leaves nothing registered.
 */
export class Worktree {
  readonly patch: string;
  readonly #task: HeldTask;
  readonly #isolation: Isolation;
  readonly #env: Environment;
  readonly #snapshots: Snapshots;
  /** The same for every call, since Cursor's agent is bound to it. */
  readonly #path: string;
  /** Exists only while the copy is whole, so that a half-made or half-removed one is never taken for a result. */
  readonly #index: string;

  constructor(task: HeldTask, isolation: Isolation, env: Environment) {
    this.patch = join(task.home, "changes.patch");
    this.#task = task;
    this.#isolation = isolation;
    this.#env = env;
    this.#snapshots = new Snapshots(isolation.root, task.home, env);
    this.#path = join(task.home, "worktree");
    this.#index = join(task.home, "worktree.index");
  }

  async enter(): Promise<Workplace> {
    const { root } = this.#isolation;
    const folder = join(this.#path, relative(root, this.#task.record.folder));
    await this.salvage();
    try {
      await this.#checkOut(await this.#chooseStart(), folder);
    } catch (error) {
      await this.#remove();
      const remedy = "Put that right, or start a new task without isolation.";
      throw new BridgeError("invalid-request", `${root} cannot be copied (${messageOf(error)})`, { remedy });
    }
    const advice =
      `You work in ${this.#path}, a temporary copy of ${root}. Never touch the original: where the task names a ` +
      "path in it, use the same path in the copy. Files that git ignores are missing, and are not kept.";
    return { folder, advice, leave: () => this.#leave() };
  }

  /** Turns what a killed process left into its patch. */
  async salvage(): Promise<void> {
    await (existsSync(this.#index) && existsSync(this.#path) ? this.#leave() : this.#remove());
  }

  async #chooseStart(): Promise<string> {
    const isolation = this.#isolation;
    isolation.result ??= await this.#snapshots.ofProject();
    // A patch holds what the project lacks, so once it has been applied the next one starts there.
    if (!isolation.base || (await this.#isApplied())) isolation.base = isolation.result;
    this.#task.save();
    return isolation.result;
  }

  async #isApplied(): Promise<boolean> {
    const fits = (...flags: string[]): Promise<boolean> =>
      succeeds(this.#snapshots.theirs(["apply", "--check", "--whitespace=nowarn", ...flags, this.patch]));
    return (await fits("--reverse")) && !(await fits());
  }

  async #checkOut(tree: string, folder: string): Promise<void> {
    const draft = `${this.#index}.tmp`;
    makePrivateFolder(this.#path);
    const git = await this.#snapshots.gitFor(this.#path, draft);
    await git(["read-tree", tree]);
    await git(["checkout-index", "--all", "--index"]);
    makePrivateFolder(folder);
    await this.#lendHistory();
    renameSync(draft, this.#index);
  }

  /** Lets `git log`, `git status` and `git diff main` say in the copy what they say in the project. */
  async #lendHistory(): Promise<void> {
    const { theirs, objects } = this.#snapshots;
    const git = gitIn(this.#path, this.#env);
    await git(["init", "--template=", `--object-format=${await theirs(["rev-parse", "--show-object-format"])}`]);
    writeAtomically(join(this.#path, ".git/objects/info/alternates"), `${objects}\n`);
    for (const name of ["shallow", "info/exclude"]) {
      const [from, to] = [await this.#snapshots.pathInGit(name), join(this.#path, ".git", name)];
      makePrivateFolder(dirname(to));
      if (existsSync(from)) copyFileSync(from, to);
    }
    const head = await theirs(["rev-parse", "--quiet", "--verify", "HEAD"], { tolerate: 1 });
    if (!head) return;
    await git(["update-ref", "--no-deref", "HEAD", head]);
    const branches = await theirs(["for-each-ref", "--format=create %(refname) %(objectname)", "refs/heads"]);
    if (branches) await git(["update-ref", "--stdin"], { input: `${branches}\n` });
    await git(["read-tree", head]);
  }

  async #leave(): Promise<Changes> {
    const changes = await this.#savePatch().catch((error: unknown) => {
      const remedy = `Cursor's work is kept in ${this.#path}.`;
      throw new BridgeError("work-interrupted", `no patch could be made (${messageOf(error)})`, { remedy });
    });
    await this.#remove();
    return changes;
  }

  async #savePatch(): Promise<Changes> {
    const git = await this.#snapshots.gitFor(this.#path, this.#index);
    // Git lists a repository that Cursor made as one entry, and would leave its files out.
    const untracked = (await git(["ls-files", "-z", "--others", "--exclude-standard"])).split("\0");
    for (const nested of untracked.filter((path) => path.endsWith("/"))) {
      await rm(join(this.#path, nested, ".git"), { recursive: true, force: true });
    }
    const result = await record(git);
    this.#isolation.result = result;
    this.#task.save();
    const { root, base = result } = this.#isolation;
    const files = await this.#snapshots.compare(base, result, this.#task.record.folder);
    if (files.length === 0) {
      rmSync(this.patch, { force: true });
      return { files };
    }
    await this.#snapshots.writePatch(base, result, this.patch);
    return { files, patch: { file: this.patch, root } };
  }

  async #remove(): Promise<void> {
    rmSync(this.#index, { force: true });
    await rm(this.#path, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
  }
}
