import { existsSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, writeAtomically } from "../../system/files.ts";

/**
 * Makes Cursor's working directory a git repository of its own. Otherwise Cursor looks for one that encloses it,
 * such as a home folder kept in git, and starts the commands in that one's `.cursor/mcp.json`. These three entries
 * are all that git needs to see a repository, so git itself need not be installed.
 */
export function prepareWorkspace(folder: string): void {
  const head = join(folder, ".git", "HEAD");
  for (const name of ["objects", "refs"]) makePrivateFolder(join(folder, ".git", name));
  if (!existsSync(head)) writeAtomically(head, "ref: refs/heads/main\n");
}
