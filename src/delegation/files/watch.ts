// Finds the files that changed in the project itself, without reading all of them and without writing to it.
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, readFileSync, readlinkSync, statSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { attempt, makePrivateFolder } from "../../system/files.ts";
import type { ChangedFile } from "../contract.ts";
import { decodePath, isRecent, isSameStamp, joinPath, onDisk, pacer, type Stamp, waitOneTick } from "./disk.ts";
import { Git, type GitContext } from "./git.ts";
import { listAll, Lister, type Listing, type TaskProject } from "./project.ts";
import { gitModeOf, isLink } from "./versions.ts";

/** A file beyond these limits counts as modified once it has been written to, whatever it then holds. */
const MAX_FILE_BYTES = 16 * 1024 ** 2;
const MAX_TOTAL_BYTES = 256 * 1024 ** 2;
const FILTERED = ":(exclude,attr:!filter !ident !working-tree-encoding)";
/** An entry reads `<flag> <mode> <id> <stage>\t<path>`. The flag is H unless the file is unmerged or hidden from git. */
const ANY_ENTRY = /\0[^\t]+\t([^\0]+)/g;
const FLAGGED_ENTRY = /\0[^H] [^\t]+\t([^\0]+)/g;
const SUBMODULE_ENTRY = /\0\w 160000 [^\t]+\t([^\0]+)/g;
const HAS_MODES = process.platform !== "win32";
const SHA1_LENGTH = 40;

/**
 * Two watchers share the files. Git is quick to tell which tracked files have been written to since its index was made,
 * so it watches those that it stores as they are. We note the stamp and the content of all the others ourselves.
 */
export class ProjectWatch {
  readonly #project: TaskProject;
  readonly #scratch: string;
  readonly #indexes = new Map<string, WatchedIndex>();
  readonly #ids = new Map<string, string>();
  #readyAt = 0;
  #before: Listing["files"] = new Map();

  /** `scratch` is a folder for the watch's own files, which the caller removes. */
  constructor(project: TaskProject, scratch: string) {
    this.#project = project;
    this.#scratch = scratch;
  }

  async start(context: GitContext): Promise<void> {
    makePrivateFolder(this.#scratch);
    // A file's time then shows whether it was written before the task or by it.
    const tick = waitOneTick();
    const lister = new Lister(this.#project, context, (git, folder) => {
      const index = new WatchedIndex(join(this.#project.root, folder), join(this.#scratch, `${this.#indexes.size}`));
      this.#indexes.set(folder, index);
      return index.start(git, context);
    });
    this.#before = (await lister.list()).files;
    const pause = pacer(context.signal);
    let bytes = 0;
    for (const [path, stamp] of this.#before) {
      if (bytes > MAX_TOTAL_BYTES) break;
      await pause();
      const content = this.#contentOf(path, stamp);
      if (content) this.#ids.set(path, blobId(content));
      bytes += content?.length ?? 0;
    }
    await tick;
    this.#readyAt = Date.now();
  }

  /** Paths are relative to the root. */
  async listChanges(context: GitContext): Promise<ChangedFile[]> {
    const lister = new Lister(
      this.#project,
      context,
      (git, folder) => this.#indexes.get(folder)?.listUntracked(context) ?? listAll(git),
    );
    const [{ files: after }, written] = await Promise.all([lister.list(), this.#listWritten(context)]);
    const changes: ChangedFile[] = [];
    const pause = pacer();
    for (const path of [...this.#before.keys(), ...written.keys()]) {
      await pause();
      // It is not listed if it is tracked, or if git has begun to ignore it.
      const now = after.get(path) ?? lister.stampOf(path);
      after.delete(path);
      if (!now) changes.push({ path, status: "deleted" });
      else if (await this.#isModified(path, now, written.get(path), context))
        changes.push({ path, status: "modified" });
    }
    return [...changes, ...this.#added(after, changes)];
  }

  async #listWritten(context: GitContext): Promise<Map<string, IndexEntry>> {
    const written = new Map<string, IndexEntry>();
    for (const [folder, index] of this.#indexes) {
      for (const entry of await index.listWritten(context)) written.set(joinPath(folder, entry.path), entry);
    }
    return written;
  }

  /** Once an ignore file has changed, an old file may have been there all along, unless its folder was moved. */
  #added(unknown: Listing["files"], changes: ChangedFile[]): ChangedFile[] {
    const rulesChanged = changes.some(({ path }) => basename(path) === ".gitignore");
    const departed = new Set(changes.flatMap(({ path, status }) => (status === "deleted" ? basename(path) : [])));
    return [...unknown]
      .filter(([path, now]) => !rulesChanged || isRecent(now, this.#readyAt) || departed.has(basename(path)))
      .map(([path]) => ({ path, status: "added" }));
  }

  async #isModified(path: string, now: Stamp, entry: IndexEntry | undefined, context: GitContext): Promise<boolean> {
    if (entry) return entry.index.differs(entry, now, this.#contentOf(path, now), context);
    const [old, id] = [this.#before.get(path), this.#ids.get(path)];
    if (old?.size !== now.size || old.mode !== now.mode) return true;
    if (isSameStamp(old, now) && !isRecent(old, this.#readyAt)) return false;
    const content = id && this.#contentOf(path, now);
    return content ? blobId(content) !== id : !isSameStamp(old, now);
  }

  #contentOf(path: string, stamp: Stamp): Buffer | undefined {
    if (stamp.size > MAX_FILE_BYTES) return undefined;
    const file = onDisk(this.#project.root, path);
    return attempt(() => (isLink(stamp) ? readlinkSync(file, "buffer") : readFileSync(file)));
  }
}

interface IndexEntry {
  index: WatchedIndex;
  path: string;
  mode: string;
  id: string;
}

/** A copy of a repository's index from before the task, which nothing that Cursor does with git can change. */
class WatchedIndex {
  readonly #folder: string;
  readonly #file: string;
  #variables = {};
  #entries = "";
  #submodules: string[] = [];
  #notWatched = new Set<string>();
  #sizes?: Map<string, number>;

  constructor(folder: string, file: string) {
    this.#folder = folder;
    this.#file = file;
  }

  /** Resolves with the paths that the index cannot speak for: untracked, changed, filtered and flagged files. */
  async start(original: Git, context: GitContext): Promise<string[]> {
    const places = await original.text(["rev-parse", "--absolute-git-dir", "--show-toplevel"]);
    const [GIT_DIR = "", GIT_WORK_TREE] = places.split("\n");
    this.#variables = { GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE: this.#file };
    const index = join(GIT_DIR, "index");
    if (existsSync(index)) {
      // Git rereads the files that are as new as the index, so the copy must not look newer.
      const second = Math.floor(statSync(index).mtimeMs / 1000);
      copyFileSync(index, this.#file);
      utimesSync(this.#file, second, second);
    }
    const git = this.#git(context);
    const [untracked, changed, filtered, entries] = await Promise.all([
      this.listUntracked(context),
      this.#listChanged(context),
      git.list(["ls-files", "-z", "--", ".", FILTERED]),
      git.bytes(["ls-files", "-z", "--stage", "-v"]),
    ]);
    this.#entries = `\0${decodePath(entries)}`;
    this.#submodules = this.#pathsOf(SUBMODULE_ENTRY);
    const flagged = this.#pathsOf(FLAGGED_ENTRY);
    this.#notWatched = new Set([...untracked, ...changed, ...filtered, ...flagged, ...this.#submodules]);
    return [...this.#notWatched];
  }

  /** It includes the submodules, so that the new files in them are found. */
  async listUntracked(context: GitContext): Promise<string[]> {
    const untracked = await this.#git(context).list(["ls-files", "-z", "--others", "--exclude-standard"]);
    return [...untracked, ...this.#submodules];
  }

  /** The watched files that have been written to or removed. If the repository has gone, that may be any of them. */
  async listWritten(context: GitContext): Promise<IndexEntry[]> {
    const changed = await this.#listChanged(context).catch(() => this.#pathsOf(ANY_ENTRY));
    const written: IndexEntry[] = [];
    // Both lists are in the index's order, so one pass finds every entry.
    let tab = 0;
    for (const path of changed.filter((candidate) => !this.#notWatched.has(candidate))) {
      tab = this.#entries.indexOf(`\t${path}\0`, tab);
      const [, mode = "", id = ""] = this.#entries.slice(this.#entries.lastIndexOf("\0", tab), tab).split(" ");
      written.push({ index: this, path, mode, id });
    }
    return written;
  }

  async differs(entry: IndexEntry, now: Stamp, content: Buffer | undefined, context: GitContext): Promise<boolean> {
    if (!content || (HAS_MODES && gitModeOf(now) !== entry.mode)) return true;
    const algorithm = entry.id.length === SHA1_LENGTH ? "sha1" : "sha256";
    const withLf = Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
    if (blobId(content, algorithm) !== entry.id && blobId(withLf, algorithm) !== entry.id) return true;
    // Git may store CRLF as LF, so only the size that the file had tells whether its line ends have changed.
    if (!this.#sizes) {
      const listing = decodePath((await this.#git(context).run(["ls-files", "-z", "--debug"])).stdout);
      const found = listing.matchAll(/([^\0]+)\0(?: {2}[cmdu].*\n)+ {2}size: (\d+).*\n/gy);
      this.#sizes = new Map(Array.from(found, ([, path = "", size]) => [path, Number(size)]));
    }
    return (this.#sizes.get(entry.path) ?? now.size) !== now.size;
  }

  #listChanged(context: GitContext): Promise<string[]> {
    const modes = HAS_MODES ? ["-c", "core.fileMode=true", "-c", "core.symlinks=true"] : [];
    return this.#git(context).list([...modes, "diff-files", "-z", "--name-only", "--relative", "--ignore-submodules"]);
  }

  #pathsOf(entry: RegExp): string[] {
    return Array.from(this.#entries.matchAll(entry), ([, path = ""]) => path);
  }

  #git(context: GitContext): Git {
    return new Git(this.#folder, context, this.#variables);
  }
}

function blobId(content: Buffer, algorithm = "sha1"): string {
  return createHash(algorithm).update(`blob ${content.length}\0`).update(content).digest("hex");
}
