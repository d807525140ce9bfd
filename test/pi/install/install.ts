import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../../support/opencode-home.ts";
import { setUpPi } from "../../support/pi.ts";
import { filesUnder } from "../../support/world.ts";

/** The scratch home knows no registry, so the installer is lent this machine's npm set-up. */
const NPM = {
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
};

const exec = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });

/** A repository of the working tree's files, with neither dist/ nor node_modules/. */
function freshCopy(world) {
  const folder = join(world.root, "anycursor");
  const names = exec(PACKAGE_ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const name of names.filter((path) => path && existsSync(join(PACKAGE_ROOT, path)))) {
    cpSync(join(PACKAGE_ROOT, name), join(folder, name));
  }
  const git = (...args) => exec(folder, "git", "-c", "user.name=t", "-c", "user.email=t@example.test", ...args);
  git("init");
  git("add", ".");
  git("commit", "-m", "Start");
  git("update-server-info");
  return folder;
}

/** Git's "dumb" protocol needs only the repository's files. */
async function serveRepository(folder) {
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

const SOURCES = {
  "a folder": () => PACKAGE_ROOT,
  "the packed tarball"(world) {
    const folder = freshCopy(world);
    exec(folder, "npm", "pack");
    return `npm:anycursor@file:${filesUnder(folder).find((path) => path.endsWith(".tgz"))}`;
  },
  "a git URL": async (world) => `git:${await serveRepository(freshCopy(world))}`,
};

test.each(Object.entries(SOURCES))("pi installs from %s, and a turn with a tool call works", async (_, sourceIn) => {
  const { run, world } = await setUpPi({ installed: false });
  expect(await run(["install", await sourceIn(world)], NPM)).toMatchObject({ code: 0 });

  const answer = await run(["--model", "cursor/composer-2.5", "-p", 'CALL bash {"command":"printf $((6*7))"}']);
  expect(answer).toEqual({ stdout: "[bash returned: 42]\n", stderr: "", code: 0 });
  const unwanted = /node_modules\/(@earendil-works|opencode-ai|typescript)\//;
  expect(filesUnder(join(world.home, ".pi")).find((path) => unwanted.test(path))).toBeUndefined();
});
