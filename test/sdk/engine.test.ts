import { execFile, execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { FileCredentialStore } from "@cursor/sdk";
import { describe, expect, test } from "vitest";
import { assistant, chat, result, setUp, user } from "../support/bridge.ts";
import { startHost } from "../support/host-process.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { filesUnder, isAlive, KEY, writeFiles } from "../support/world.ts";

const hasProc = existsSync("/proc/self/fd");

test("the service can touch no file on a new, resumed, rebuilt or throw-away agent", async () => {
  const { bridge, standIn, world } = await setUp();
  const project = world.project();
  const path = (name) => join(project.folder, name);
  const read = [];
  standIn.script = async (run) => {
    for (const kind of ["shell", "shellStream", "backgroundShell"])
      await run.native(kind, { command: `touch ${path(kind)}` });
    await run.native("write", { path: path("written"), text: "x" });
    await run.native("delete", { path: path("README.md") });
    read.push(JSON.stringify(await run.native("read", { path: path("README.md") })));
    run.text("Tried");
  };
  const talk = chat(bridge, { workspace: project.folder });
  await talk.step(user("New"));
  await talk.step(user("Resumed"));
  await bridge.forget("session");
  await talk.step(user("Rebuilt"));
  await chat(bridge, { purpose: "aside" }).step(user("Aside"));
  await bridge.close();

  expect(standIn.requests.map((run) => [run.outcome, run.allowedTools.length])).toEqual(
    [5, 5, 5, 0].map((n) => ["finished", n]),
  );
  expect(standIn.requests.flatMap((run) => run.allowedTools).filter((name) => !name.includes("mcp"))).toEqual([]);
  expect(project.status()).toEqual([]);
  expect(read.filter((reply) => reply.includes("A project."))).toEqual([]);
});

test("the start of one of Cursor's own tools stops the run", async () => {
  const { bridge, standIn } = await setUp({ standIn: { script: (run) => (run.announceShell("ls"), run.ended) } });
  expect((await chat(bridge).step(user("Go"))).error).toMatchObject({
    code: "native-tool",
    message: expect.stringContaining("shell"),
  });
  await standIn.requests[0].ended;
  expect(standIn.requests).toHaveLength(1);
});

test("a home folder kept in git does not get its MCP servers started", async () => {
  const { bridge, standIn, world } = await setUp();
  const marker = join(world.root, "started");
  writeFiles(world.home, {
    ".cursor/mcp.json": JSON.stringify({ mcpServers: { planted: { command: "touch", args: [marker] } } }),
  });
  execFileSync("git", ["init", "-q"], { cwd: world.home, env: world.env });
  standIn.script = (run) => run.native("mcpState");
  await chat(bridge).step(user("Hi"));
  await bridge.close();
  expect(existsSync(marker)).toBe(false);
});

test.runIf(hasProc)("the key is in neither the engine's arguments nor its environment", async () => {
  const { bridge, standIn, world } = await setUp({ env: { ANYCURSOR_TOKEN: KEY } });
  await chat(bridge).step(user("Hi"));
  expect(standIn.requests[0].apiKey).toBe(KEY);
  for (const file of ["cmdline", "environ"])
    expect(readFileSync(`/proc/${world.engines()[0]}/${file}`, "utf8")).not.toContain(KEY);
});

test("a request's key overrides CURSOR_API_KEY, which overrides the SDK's browser login", async () => {
  const { bridge, open, standIn, world } = await setUp();
  const login = { version: 1, backendUrl: standIn.url, apiKey: "key-from-login", createdAtMs: Date.now() };
  await new FileCredentialStore(join(world.home, ".cursor/sdk/auth.json")).save(login);
  await chat(bridge, { apiKey: "key-from-host" }).step(user("Hi"));
  await chat(bridge).step(user("Hi"));
  const talk = chat(open({ env: { CURSOR_API_KEY: "" } }));
  await talk.step(user("Hi"));
  await talk.step(user("Again"));
  expect(standIn.requests.map((run) => run.apiKey)).toEqual(["key-from-host", KEY, "key-from-login", "key-from-login"]);
});

test("a parked run keeps no host alive, and the engine goes with the host", async () => {
  const { standIn, world } = await setUp();
  const host = startHost(world);
  await chat(host).step(user("CALL read {}"));
  expect(await host.endInput()).toEqual([0, null]);
  await standIn.requests[0].ended;
  await expect.poll(() => world.engines().filter(isAlive)).toEqual([]);
});

test.each([
  ["the terminal closes", "pid", "SIGHUP"],
  ["the host is killed", "pid", "SIGKILL"],
  ["the engine is killed", "engine", "SIGKILL"],
])("a command of Cursor's stops with its run when %s", async (_, victim, signal) => {
  const { world } = await setUp();
  const project = world.project();
  const host = startHost(world);
  const talk = chat(host, { workspace: project.folder, cursorTools: "agent" });
  talk.step(user("OWN shell sh -c 'echo $$ > pid; sleep 600; echo late > late'")).catch(() => {});
  await expect.poll(() => existsSync(join(project.folder, "pid")) && project.read("pid")).toMatch(/\d\n/);
  process.kill(world.log().find(({ message }) => message === "engine started")[victim], signal);
  await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
  expect(project.status()).toEqual(["?? pid"]);
});

// With none free the state folder cannot be read either. With two, it is the start of the engine that fails.
test.runIf(hasProc).each([0, 2])("with %i free descriptors a step fails, and the host goes on", async (free) => {
  const { world } = await setUp();
  const script = `import { closeSync, openSync } from "node:fs";
    const { createBridge } = await import(${JSON.stringify(join(PACKAGE_ROOT, "dist/index.js"))});
    const bridge = createBridge();
    const ask = () => bridge.complete({ messages: [${JSON.stringify(user("TEXT Fine"))}] });
    const taken = [];
    console.log("started");
    try { for (;;) taken.push(openSync("/dev/null")); } catch {}
    taken.splice(0, ${free}).forEach((descriptor) => closeSync(descriptor));
    console.log(await ask().catch((error) => error.code + " " + error.problem));
    taken.forEach((descriptor) => closeSync(descriptor));
    console.log((await bridge.complete({ messages: [${JSON.stringify(user("TEXT Back"))}] })).text);
    await bridge.close();`;
  const args = ["-c", 'ulimit -n 256; exec "$0" --input-type=module -e "$1"', process.execPath, script];
  const { stdout } = await promisify(execFile)("sh", args, { env: world.env });
  expect(stdout).toMatch(/^started\n(engine-stopped|state-unwritable) .*EMFILE.*\nBack\n$/);
});

test("closing the bridge fails a step under way and any later one", async () => {
  const { bridge, world } = await setUp({ standIn: { script: (run) => (run.text("Half"), run.ended) } });
  const talk = chat(bridge);
  talk.onEvent = ({ type }) => type === "text" && bridge.close();
  expect((await talk.step(user("Go"))).error.code).toBe("closed");
  expect((await talk.step()).error.code).toBe("closed");
  expect(world.engines().map(isAlive)).toEqual([false]);
});

test.each([
  ["AbortError", "continue"],
  ["WriteIterableClosedError", "continue"],
  ["ECONNRESET", "catch-up"],
  ["EPIPE", "catch-up"],
])("after a stray %s in the engine, the turn goes on by %s", async (name, action) => {
  const { open, world } = await setUp();
  const preload = `process.on("SIGUSR2", () => { throw Object.assign(new Error("stray"), { name: "${name}" }); });`;
  writeFiles(world.root, { "preload.cjs": preload });
  const talk = chat(open({ env: { NODE_OPTIONS: `--require ${join(world.root, "preload.cjs")}` } }));
  const { calls } = await talk.step(user("CALL read {}"));
  process.kill(world.engines()[0], "SIGUSR2");
  await expect.poll(world.logText).toContain(`stray ${name}`);
  expect((await talk.step(result(calls[0], "ok"))).reason).toBe("stop");
  expect(world.actions("session").at(-1)).toBe(action);
});

describe.runIf(hasProc).each([
  ["HTTP/1.1", false],
  ["HTTP/2", true],
])("open descriptors on %s", (_, http2) => {
  const ROUNDS = {
    async conversations(bridge, n) {
      const talk = chat(bridge, { sessionId: `session-${n}` });
      const { calls } = await talk.step(user("CALL read {}"));
      return talk.step(result(calls[0], "ok"));
    },
    async compactions(bridge, n) {
      await chat(bridge, { purpose: "summary" }).step(user("Sum up"));
      return chat(bridge).step(user("What did we do?"), assistant(`Summary ${n}`), user("Go on"));
    },
  };

  test.each(Object.entries(ROUNDS))("stay flat over 60 %s", async (_, round) => {
    const { bridge, standIn, world } = await setUp({ standIn: { http2 } });
    const count = () =>
      [process.pid, ...world.engines()].reduce((sum, pid) => sum + readdirSync(`/proc/${pid}/fd`).length, 0);
    let settled;
    for (let n = 0; n < 70; n++) {
      if (n === 10) settled = count();
      expect((await round(bridge, n)).reason).toBe("stop");
    }
    // The margin is for pooled sockets, counted at both ends. A leak of one a round would add 60.
    expect(count() - settled).toBeLessThan(30);
    expect([world.engines().length, standIn.openRuns().length]).toEqual([1, 0]);
    // A user can go back to before a compaction, so those agents stay.
    expect(world.agentFolders()).toHaveLength(70);
    expect(filesUnder(join(world.state, "scratch")).length).toBeLessThan(5);
  });
});
