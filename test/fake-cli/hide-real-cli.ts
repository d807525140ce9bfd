// Runs before every test file, so that neither a test nor anything it starts can find a real cursor-agent on PATH.
import { existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { afterAll } from "vitest";

const copies = [];

/** A folder that holds the CLI may also hold git or a shell, so it is replaced by links to the rest. */
export function withoutCli(path) {
  const folders = path.split(delimiter).map((folder) => {
    if (!["cursor-agent", "cursor-agent.cmd"].some((name) => existsSync(join(folder, name)))) return folder;
    const copy = mkdtempSync(join(tmpdir(), "anycursor-path-"));
    copies.push(copy);
    for (const name of readdirSync(folder)) {
      if (!name.startsWith("cursor-agent")) symlinkSync(resolve(folder, name), join(copy, name));
    }
    return copy;
  });
  return folders.join(delimiter);
}

process.env.PATH = withoutCli(process.env.PATH ?? "");
for (const name of ["LOCALAPPDATA", "ANYCURSOR_CLI_PATH"]) delete process.env[name];
afterAll(() => {
  for (const copy of copies) rmSync(copy, { recursive: true });
});
