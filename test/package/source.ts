// What a user starts from: the repository's files, and a machine with npm and none of the checkout's tools.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, createReadStream, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll, expect, onTestFinished } from "vitest";
import { finish } from "../support/command.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";

/** A scratch home knows no registry, so an installer is lent this machine's npm set-up. */
export const NPM = {
  npm_config_userconfig: join(homedir(), ".npmrc"),
  npm_config_cache: join(homedir(), ".npm"),
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) =>
      /^(npm_config_(registry|userconfig|globalconfig|cache|cafile)|(https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i.test(
        name,
      ),
    ),
  ),
  npm_config_offline: "false",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
};

/** Returns what the script printed. It must succeed. */
export async function shell(script, options) {
  const { code, stdout, stderr } = await finish(spawn("bash", ["-ec", script], options));
  expect(code, `${script}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** For one test file: a fresh clone of the working tree, and an environment whose global packages go to `prefix`. */
export function useMachine() {
  const root = mkdtempSync(join(tmpdir(), "anycursor-package-"));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  const prefix = join(root, "global");
  mkdirSync(join(prefix, "bin"), { recursive: true });
  symlinkSync(process.execPath, join(prefix, "bin", "node"));
  const others = process.env.PATH.split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const PATH = [join(prefix, "bin"), ...others].join(delimiter);
  return {
    root,
    command: join(prefix, "bin", "anycursor"),
    installed: join(prefix, "lib", "node_modules", "anycursor"),
    clone: cloneInto(join(root, "anycursor")),
    env: { ...NPM, PATH, HOME: root, npm_config_prefix: prefix },
  };
}

/** Not `git clone`, so that changes are tried before they are committed. */
function cloneInto(folder) {
  const git = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe" });
  const names = git(PACKAGE_ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const name of names.filter((path) => path && existsSync(join(PACKAGE_ROOT, path)))) {
    cpSync(join(PACKAGE_ROOT, name), join(folder, name));
  }
  git(folder, "init");
  git(folder, "add", ".");
  git(folder, "-c", "user.name=t", "-c", "user.email=t@example.test", "commit", "-m", "Start");
  git(folder, "update-server-info");
  return folder;
}

/** pi takes no file URL. Git's "dumb" protocol needs only the repository's files. */
export async function serveRepository(folder) {
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://loopback").pathname.replace(/^\/owner\/anycursor(\.git)?/, "");
    createReadStream(join(folder, ".git", path))
      .on("error", () => response.writeHead(404).end())
      .pipe(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/owner/anycursor.git`;
}
