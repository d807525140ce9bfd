import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { Child, runChild } from "../../src/system/child.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { isAlive } from "../support/world.ts";

const env = { PATH: process.env.PATH };
const BUILT = join(PACKAGE_ROOT, "dist/system/child.js");
const RUNTIMES = [
  ["Node", process.execPath],
  ["Bun", join(PACKAGE_ROOT, "node_modules/opencode-ai/bin/opencode.exe")],
];

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "anycursor-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A child that, like Cursor, runs a command in a session of its own. The command clears its environment on the way. */
function family() {
  const folder = scratch();
  const command = `env -i sleep 600 & echo $PPID $$ $! > pids.tmp; mv pids.tmp pids; wait; echo late > late`;
  const script = `require("child_process").spawn("sh", ["-c", ${JSON.stringify(command)}], { detached: true })`;
  return {
    folder,
    args: ["-e", script],
    pids: async () => {
      await expect.poll(() => existsSync(join(folder, "pids"))).toBe(true);
      return readFileSync(join(folder, "pids"), "utf8").split(" ").map(Number);
    },
    expectGone: async (pids) => {
      await expect.poll(() => pids.filter(isAlive)).toEqual([]);
      expect(existsSync(join(folder, "late"))).toBe(false);
    },
  };
}

function startHost(runtime, code, { prefix = "" } = {}) {
  const home = scratch();
  writeFileSync(join(home, "host.mjs"), `import * as child from ${JSON.stringify(BUILT)};\n${code}`);
  const host = spawn("sh", ["-c", `${prefix} exec "$0" host.mjs`, runtime], {
    cwd: home,
    env: { ...env, HOME: home, BUN_BE_BUN: "1" },
    stdio: ["ignore", "pipe", "ignore"],
    detached: true,
  });
  onTestFinished(() => void host.kill("SIGKILL"));
  return host;
}

test("a short run gives its bytes, its errors and its exit code", async () => {
  const input = Buffer.from([0, 255, 10]);
  const run = await runChild("sh", ["-c", "cat; echo é >&2; exit 3"], { env, input });
  expect(run).toMatchObject({ code: 3, status: "exit code 3", stdout: input, stderr: "é\n" });
});

test("a short run takes along what it left in the background", async () => {
  const { stdout } = await runChild("sh", ["-c", "sleep 90 & echo $!"], { env });
  await expect.poll(() => isAlive(Number(String(stdout)))).toBe(false);
});

test("a child whose input has ended can be waited for again and again without a leak", async () => {
  const child = new Child("sleep", ["90"], { env });
  onTestFinished(() => child.stop());
  await once(child.stdin.end(), "close");
  for (let round = 0; round < 20; round++) child.keepHostAlive(round % 2 === 0);
  expect(child.stdin.listenerCount("connect")).toBe(0);
});

test("keys are withheld unless they are handed over on purpose", async () => {
  const names = ["CURSOR_API_KEY", "ANYCURSOR_TOKEN", "OPENCODE_AUTH_CONTENT", "OPENCODE_CONFIG_CONTENT"];
  const secrets = [...names, "KILO_AUTH_CONTENT", "OPENCODE_PASSWORD", "GIT_DIR"].map((name) => [name, "secret"]);
  const inherited = { ...env, ...Object.fromEntries(secrets), OPENCODE_CONFIG: "kept" };
  const { stdout } = await runChild("env", [], { env: inherited, extraEnv: { CURSOR_API_KEY: "given" } });
  expect(String(stdout)).not.toContain("secret");
  expect(String(stdout).split("\n")).toEqual(expect.arrayContaining(["OPENCODE_CONFIG=kept", "CURSOR_API_KEY=given"]));
});

test.each([
  ["a missing program", "no-such-program", [], undefined],
  ["a working directory that is a file", "sh", [], BUILT],
  ["an argument that no program can take", "sh", ["\0"], undefined],
])("%s is a failed run", async (_, program, args, cwd) => {
  const run = await runChild(program, args, { env, cwd, input: "unread" });
  expect(run).toMatchObject({ code: null, spawnError: expect.any(Error) });
});

test.each(["stopped", "killed from outside", "aborted"])(
  "a child that is %s takes its descendants along",
  async (how) => {
    const { folder, args, pids, expectGone } = family();
    const abort = new AbortController();
    const options = { env, cwd: folder, signal: abort.signal };
    const child = how === "aborted" ? undefined : new Child(process.execPath, args, options);
    const exited = child?.exited ?? runChild(process.execPath, args, options);
    const started = await pids();
    if (how === "stopped") void child.stop({ graceMs: 60_000, signal: "SIGTERM" });
    else if (how === "aborted") abort.abort();
    else process.kill(child.pid, "SIGKILL");
    expect((await exited).code).toBe(null);
    await expectGone(started);
  },
);

test("one child's end leaves another's descendants alone", async () => {
  const { folder, args, pids } = family();
  const first = new Child("cat", [], { env });
  const second = new Child(process.execPath, args, { env, cwd: folder });
  onTestFinished(() => second.stop());
  const started = await pids();
  await first.stop();
  expect(started.filter(isAlive)).toEqual(started);
});

describe.each(RUNTIMES)("under %s", (_, runtime) => {
  test.each(["SIGKILL", "SIGHUP"])("%s to our process group ends all but a detached child", async (signal) => {
    const { folder, args, pids, expectGone } = family();
    const host = startHost(
      runtime,
      `const { env } = process;
      new child.Child(${JSON.stringify(process.execPath)}, ${JSON.stringify(args)}, { env, cwd: "${folder}" });
      console.log(child.startDetached("sleep", ["600"], { env }).child.pid);`,
    );
    const detached = Number(String((await once(host.stdout, "data"))[0]));
    onTestFinished(() => void process.kill(detached));
    const started = await pids();
    process.kill(-Number(host.pid), signal);
    await expectGone(started);
    expect(isAlive(detached)).toBe(true);
  });

  test("a child that nobody waits for lets us exit, and gets its grace", async () => {
    const saved = join(scratch(), "saved");
    const args = JSON.stringify(["-c", `cat; sleep 0.5; echo > ${saved}`]);
    const code = `new child.Child("sh", ${args}, { env: process.env, orphanGraceMs: 60000 }).keepHostAlive(false);`;
    expect(await once(startHost(runtime, code), "exit")).toEqual([0, null]);
    await expect.poll(() => existsSync(saved)).toBe(true);
  });

  test("a program in our terminal ends when we are killed", async () => {
    const code = `const { pid } = child.startInTerminal("sleep", ["90"], { env: process.env }).child;
      setImmediate(() => console.log(pid));`;
    const host = startHost(runtime, code);
    const pid = Number(String((await once(host.stdout, "data"))[0]));
    host.kill("SIGKILL");
    await expect.poll(() => isAlive(pid)).toBe(false);
  });

  test("without a free descriptor a start fails, and works again afterwards", async () => {
    const code = `import { closeSync, openSync, writeSync } from "node:fs";
      const held = [];
      try { for (;;) held.push(openSync("/dev/null")); } catch {}
      const run = () => child.runChild("true", [], { env: process.env, input: "unread" });
      const failed = await run();
      held.forEach((descriptor) => closeSync(descriptor));
      writeSync(1, JSON.stringify([failed.spawnError.code, (await run()).code]));`;
    expect(await text(startHost(runtime, code, { prefix: "ulimit -n 128;" }).stdout)).toBe('["EMFILE",0]');
  });
});
