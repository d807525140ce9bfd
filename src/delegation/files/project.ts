// Which files make up a project. Git says only which they are; their content is never read through git.
import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "../../system/files.ts";
import { findPaths, homeOf } from "../../system/paths.ts";
import { isFileOrLink, joinPath, namesAt, onDisk, pacer, parentOf, pathWithin, type Stamp, statOf } from "./disk.ts";
import { Git, type GitContext } from "./git.ts";

const MAX_PLAIN_ENTRIES = 50_000;
const SKIPPED_WITHOUT_GIT = new Set([".git", "node_modules"]);

export interface Project {
  /** The top of its repository, or the folder itself if it has none. Paths are relative to this. */
  root: string;
  /** Set if the project is only this folder of the repository. */
  scope?: string;
  /** Why git cannot list its files, if it cannot. */
  withoutGit?: string;
}

export interface Listing {
  files: Map<string, Stamp>;
  /** The folders whose files a repository of their own listed: the project's, nested clones and submodules. */
  repositories: string[];
  /** Submodules that are not checked out. Without their empty folders, git would take them for deleted. */
  placeholders: string[];
}

export async function findProject(folder: string, context: GitContext): Promise<Project> {
  const git = new Git(folder, context);
  const { code, stdout, stderr, status } = await git.run(["rev-parse", "--show-toplevel"]);
  if (code !== 0) return { root: folder, withoutGit: `git: ${stderr.trim() || status}` };
  const root = resolve(stdout.toString().replace(/\n$/, ""));
  if (root === folder) return { root };
  const scope = pathWithin(root, folder);
  if (scope === undefined) return { root: folder, withoutGit: `git is set to work on ${root}` };
  if ((await git.run(["check-ignore", "--quiet", folder])).code === 0) {
    return { root: folder, withoutGit: `the repository in ${root} ignores this folder` };
  }
  // A repository of dotfiles spans the whole home folder, keys included, and is nobody's project.
  return holdsHome(root, context) ? { root, scope } : { root };
}

export function holdsHome(folder: string, { env }: GitContext): boolean {
  return pathWithin(folder, realPathOf(homeOf(env))) !== undefined;
}

function realPathOf(path: string): string {
  return attempt(() => realpathSync.native(path)) ?? path;
}

/** The files that are there now, but for those that git ignores. */
export async function listProject(
  project: Project,
  context: GitContext,
  { trackedOnly = false } = {},
): Promise<Listing> {
  const lister = new Lister(project.root, context);
  if (project.withoutGit) await lister.addPlainFolder("");
  else await lister.addRepository(project.scope ?? "", trackedOnly);
  return lister.listing;
}

class Lister {
  readonly listing: Listing = { files: new Map(), repositories: [], placeholders: [] };
  readonly #root: string;
  readonly #context: GitContext;
  readonly #pause: () => Promise<void> | undefined;
  readonly #isUsable = new Map([["", true]]);
  #plainEntries = 0;

  constructor(root: string, context: GitContext) {
    this.#root = root;
    this.#context = context;
    this.#pause = pacer(context.signal);
    // Our state may lie inside the project, and holds the very copy that is being made.
    const state = pathWithin(root, realPathOf(resolve(findPaths(context.env).delegations, "..")));
    if (state) this.#isUsable.set(state, false);
  }

  async addRepository(folder: string, trackedOnly = false): Promise<void> {
    const git = new Git(join(this.#root, folder), this.#context);
    const add = async (...flags: string[]): Promise<void> => {
      const paths = await git.list(["ls-files", "-z", ...flags]);
      for (const path of paths) {
        await this.#pause();
        const full = joinPath(folder, path.endsWith("/") ? path.slice(0, -1) : path);
        if (this.#addFile(full) === "folder") await this.#addNested(full);
      }
    };
    // Git looks for the untracked files while we look at the tracked ones.
    await Promise.all([add("--cached"), trackedOnly ? undefined : add("--others", "--exclude-standard")]);
    this.listing.repositories.push(folder);
  }

  async addPlainFolder(folder: string): Promise<void> {
    for (const name of attempt(() => namesAt(this.#root, folder)) ?? []) {
      if (++this.#plainEntries > MAX_PLAIN_ENTRIES) {
        throw new Error(`more than ${MAX_PLAIN_ENTRIES} of its files are in no repository`);
      }
      await this.#pause();
      const path = joinPath(folder, name);
      if (!SKIPPED_WITHOUT_GIT.has(name) && this.#addFile(path) === "folder") await this.addPlainFolder(path);
    }
  }

  /** Git lists a nested clone or a submodule as one entry. */
  async #addNested(folder: string): Promise<void> {
    const path = join(this.#root, folder);
    const isRepository =
      existsSync(join(path, ".git")) &&
      (await new Git(path, this.#context).textIfAny(["rev-parse", "--show-prefix"])) === "";
    if (isRepository) return this.addRepository(folder);
    this.listing.placeholders.push(folder);
    return this.addPlainFolder(folder);
  }

  #addFile(path: string): "folder" | undefined {
    const stats = this.#isUsableFolder(parentOf(path)) ? attempt(() => statOf(onDisk(this.#root, path))) : undefined;
    if (stats && isFileOrLink(stats)) this.listing.files.set(path, stats);
    return stats?.isDirectory() && this.#isUsableFolder(path) ? "folder" : undefined;
  }

  /** Git still lists the files of a folder that has become a link, and following it would lead out of the project. */
  #isUsableFolder(folder: string): boolean {
    let isUsable = this.#isUsable.get(folder);
    if (isUsable === undefined) {
      const stats = this.#isUsableFolder(parentOf(folder)) && attempt(() => statOf(onDisk(this.#root, folder)));
      isUsable = stats ? stats.isDirectory() : false;
      this.#isUsable.set(folder, isUsable);
    }
    return isUsable;
  }
}
