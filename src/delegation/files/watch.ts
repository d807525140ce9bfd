// Finds the files that changed in the project itself, without reading all of them and without writing anything.
import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../system/files.ts";
import type { ChangedFile } from "../contract.ts";
import { isFileOrLink, isRecent, isSameStamp, joinPath, onDisk, pacer, type Stamp, statOf } from "./disk.ts";
import { Git, type GitContext } from "./git.ts";
import { type Listing, listProject, type Project } from "./project.ts";
import { isLink } from "./versions.ts";

/** A file beyond these limits counts as modified once it has been written to, whatever it then holds. */
const MAX_FILE_BYTES = 16 * 1024 ** 2;
const MAX_TOTAL_BYTES = 256 * 1024 ** 2;
/** The files that git stores as they are, line ends aside. */
const UNFILTERED = ":(attr:!filter !ident !working-tree-encoding)";
const SHA1_LENGTH = 40;

interface Snapshot {
  root: string;
  startedAt: number;
  endedAt: number;
  files: Listing["files"];
  /** What git would call each file's content, taken from its index or computed by us. */
  fromIndex: Map<string, string>;
  computed: Map<string, string>;
}

/** Resolves, once Cursor may start, with a function that lists the changes since. Paths are relative to the root. */
export async function watchProject(project: Project, context: GitContext): Promise<() => Promise<ChangedFile[]>> {
  const before = await takeSnapshot(project, context);
  // Without the signal, since the list is also wanted after a cancellation.
  return async () => compare(before, (await listProject(project, { env: context.env })).files);
}

async function takeSnapshot(project: Project, context: GitContext): Promise<Snapshot> {
  const { root, scope = "" } = project;
  const startedAt = Date.now();
  const fromIndex = new Map<string, string>();
  const [{ files, repositories }] = await Promise.all([
    listProject(project, context),
    project.withoutGit ? undefined : readIndex(root, scope, fromIndex, context),
  ]);
  for (const nested of repositories) if (nested !== scope) await readIndex(root, nested, fromIndex, context);

  const computed = new Map<string, string>();
  const pause = pacer(context.signal);
  let bytes = 0;
  for (const [path, stamp] of files) {
    if (fromIndex.has(path) || stamp.size > MAX_FILE_BYTES || bytes > MAX_TOTAL_BYTES) continue;
    await pause();
    const content = contentOf(root, path, stamp);
    if (content) computed.set(path, blobId(content));
    bytes += stamp.size;
  }
  return { root, startedAt, endedAt: Date.now(), files, fromIndex, computed };
}

/** The index describes a file's bytes only if the file is unchanged, no filter applies, and no flag hides it from git. */
async function readIndex(root: string, folder: string, ids: Map<string, string>, context: GitContext): Promise<void> {
  const git = new Git(join(root, folder), context);
  const [entries, changed] = await Promise.all([
    git.list(["ls-files", "-z", "--stage", "-v", "--", UNFILTERED]),
    git.list(["diff-files", "-z", "--name-only", "--relative", "--ignore-submodules", "--", UNFILTERED]),
  ]);
  for (const entry of entries) {
    // The form is `H <mode> <id> <stage>\t<path>`, with another letter for a flagged or unmerged file.
    const tab = entry.indexOf("\t");
    if (entry.startsWith("H"))
      ids.set(joinPath(folder, entry.slice(tab + 1)), entry.slice("H 100644 ".length, tab - 2));
  }
  for (const path of changed) ids.delete(joinPath(folder, path));
}

async function compare(before: Snapshot, after: Listing["files"]): Promise<ChangedFile[]> {
  const changes: ChangedFile[] = [];
  const pause = pacer();
  const departed = new Set<number>();
  for (const [path, old] of before.files) {
    const now = after.get(path) ?? stampIfIgnoredSince(before.root, path, after);
    if (now && isSameStamp(old, now) && !isRecent(old, before.endedAt)) continue;
    await pause();
    if (now?.ino !== old.ino) departed.add(old.ino);
    if (!now) changes.push({ path, status: "deleted" });
    else if (isModified(before, path, old, now)) changes.push({ path, status: "modified" });
  }
  for (const [path, now] of after) {
    // An old file that was not moved here was there all along, and git has only stopped ignoring it.
    const isNew = !before.files.has(path) && (isRecent(now, before.startedAt) || departed.has(now.ino));
    if (isNew) changes.push({ path, status: "added" });
  }
  return changes;
}

function stampIfIgnoredSince(root: string, path: string, after: Listing["files"]): Stamp | undefined {
  const folders = path.split("/").map((_, index, names) => names.slice(0, index).join("/"));
  // One of its folders has become a link or a file.
  if (folders.some((folder) => after.has(folder))) return undefined;
  const stats = attempt(() => statOf(onDisk(root, path)));
  return stats && isFileOrLink(stats) ? stats : undefined;
}

function isModified({ root, fromIndex, computed }: Snapshot, path: string, old: Stamp, now: Stamp): boolean {
  if (old.size !== now.size || old.mode !== now.mode) return true;
  const id = computed.get(path) ?? fromIndex.get(path);
  const content = id && now.size <= MAX_FILE_BYTES && contentOf(root, path, now);
  if (!id || !content) return !isSameStamp(old, now);
  const algorithm = id.length === SHA1_LENGTH ? "sha1" : "sha256";
  if (blobId(content, algorithm) === id) return false;
  // Git may have stored the file with LF for CRLF. The size is the same, so the line ends have not changed.
  const normalised = Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  return computed.has(path) || blobId(normalised, algorithm) !== id;
}

function contentOf(root: string, path: string, stamp: Stamp): Buffer | undefined {
  const file = onDisk(root, path);
  return attempt(() => (isLink(stamp) ? readlinkSync(file, "buffer") : readFileSync(file)));
}

function blobId(content: Buffer, algorithm = "sha1"): string {
  return createHash(algorithm).update(`blob ${content.length}\0`).update(content).digest("hex");
}
