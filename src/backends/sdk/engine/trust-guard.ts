// The SDK has one switch for a project's rules and its commands, and our own rule needs that switch on. So the commands
// are kept out where the SDK reads them: a file that the user has not trusted reads as empty.
import { realpathSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { BridgeError } from "../../../contract/errors.ts";
import { digestOf } from "../../../contract/records.ts";
import { attempt } from "../../../system/files.ts";
import { COMMAND_FILES } from "../../../trust/command-files.ts";
import type { ProjectSettings } from "../protocol.ts";

/** By the real path of a folder, the digests of the texts that may be loaded from it. */
const trustedTexts = new Map<string, string[]>();
let isGuarded = false;

/** Bun fixes a built-in module's named exports at its first `import`, so none of `fs/promises` may come before this. */
export async function guardCommandFiles(): Promise<void> {
  const files = process.getBuiltinModule("fs/promises");
  const read = files.readFile;
  async function readFile(...args: Parameters<typeof read>): Promise<string | Buffer> {
    const content = await read(...args);
    // The SDK reads its settings as text. Cursor's file tools read bytes, so the model still sees the file as it is.
    return typeof args[0] === "string" && typeof content === "string" && isUntrustedCommandFile(args[0], content)
      ? ""
      : content;
  }
  Object.assign(files, { readFile });
  syncBuiltinESMExports();
  isGuarded = (await import("node:fs/promises")).readFile === readFile;
}

/** To be called before each run in a real project. It throws if this runtime would let the SDK read past the guard. */
export function admitTrustedFiles(byFolder: ProjectSettings["trustedTexts"]): void {
  if (!isGuarded)
    throw new BridgeError("bug", "on this runtime, a project's commands cannot be kept from Cursor's SDK");
  for (const [folder, digests] of Object.entries(byFolder)) trustedTexts.set(folder, digests);
}

/** It holds for any folder, so it does not matter which one the SDK takes for the top of the project. */
function isUntrustedCommandFile(path: string, text: string): boolean {
  const name = `${basename(dirname(path))}/${basename(path)}`;
  if (!COMMAND_FILES.some((file) => file.path === name)) return false;
  const [folder = "", home] = [resolve(path, "../.."), homedir()].map((each) =>
    attempt(() => realpathSync.native(each)),
  );
  return folder !== home && !trustedTexts.get(folder)?.includes(digestOf(text));
}
