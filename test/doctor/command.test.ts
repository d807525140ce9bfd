import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync } from "node:fs";
import { text as readAll } from "node:stream/consumers";
import { expect, test } from "vitest";
import { checkRuntime } from "../../src/doctor/local-checks.ts";
import { CLI, homeWith } from "../setup/support.ts";
import { PLUGIN_URL } from "../support/opencode-home.ts";
import { openTerminal } from "../support/terminal.ts";
import { isAlive, KEY, writeFiles } from "../support/world.ts";
import { goodModel } from "./model.ts";

const wired = (standIn) => homeWith({ "opencode.json": JSON.stringify({ plugin: [PLUGIN_URL] }) }, standIn);
const storeKey = (home, key) =>
  writeFiles(home.env.XDG_DATA_HOME, { "opencode/auth.json": JSON.stringify({ cursor: { type: "api", key } }) });

/** The exit code, and a line for each result that is not ok. These homes have no pi, no Kilo and no server. */
async function troubles(home, env, flags = []) {
  const { code, stdout } = await home.run(["doctor", "--json", ...flags], env);
  const { ok, checks } = JSON.parse(stdout);
  expect(ok).toBe(code === 0);
  const lines = checks
    .filter(({ check, status }) => status !== "ok" && !["pi", "Kilo", "Server"].includes(check))
    .map(({ check, status, detail, remedy = "" }) => `${check} ${status}: ${detail} > ${remedy}`);
  return [code, ...lines];
}
const like = (code, ...patterns) => [code, ...patterns.map((pattern) => expect.stringMatching(pattern))];

test("a sound installation passes every check, spends nothing, and shows no secret", async () => {
  const home = await wired();
  const { code, stdout, stderr } = await home.run(["doctor"], { ANYCURSOR_TOKEN: "my-token", ANYCURSOR_FAST: "1" });
  expect([code, stderr, home.standIn.requests, home.engines().filter(isAlive)]).toEqual([0, "", [], []]);
  expect([...stdout.matchAll(/^ok +(\S+)/gm)].map((match) => match[1]).join()).toBe(
    "Runtime,Settings,State,Backend,Connection,Sign-in,Model,OpenCode",
  );
  expect(stdout).toContain("fast is true, token is set");
  for (const secret of [KEY, "my-token", home.home, "user@example.test"]) expect(stdout).not.toContain(secret);
});

test("a new user is told to sign in and to run setup, and --live sends nothing", async () => {
  expect(await troubles(await homeWith({ "opencode.json": "" }), { CURSOR_API_KEY: "" }, ["--live", "--yes"])).toEqual(
    like(
      1,
      /^Connection skipped/,
      /^Sign-in failed: .* > .*anycursor login/,
      /^Model skipped/,
      /^OpenCode failed: .* > Run anycursor setup/,
      /^Live checks skipped/,
    ),
  );
});

test("broken files and an open state folder are each reported, and the other checks go on", async () => {
  const home = await homeWith({ "opencode.json": "{\n  oops", "../anycursor/config.jsonc": '{"fsat": true}' });
  mkdirSync(home.state, { recursive: true });
  chmodSync(home.state, 0o755);
  expect(await troubles(home)).toEqual(
    like(
      1,
      /^Settings failed: .*"fsat".* > Did you mean "fast"/,
      /^State folder warning: .* > .*chmod 700/,
      /^OpenCode failed: ~\/.*line 2, column 3 > Correct/,
    ),
  );
});

test("a key in OpenCode alone is a sign-in", async () => {
  const home = await wired();
  storeKey(home, "stored-key");
  expect(await troubles(home, { CURSOR_API_KEY: "" })).toEqual(
    like(0, /^Sign-in warning: .*own commands.* > .*anycursor login/),
  );
});

test("a bad key in OpenCode is found beside a good one, and so is an unknown model", async () => {
  const home = await wired();
  storeKey(home, "invalid-key");
  expect(await troubles(home, { ANYCURSOR_MODEL: "composer-25" })).toEqual(
    like(
      1,
      /^Sign-in failed: the key stored in OpenCode.*key-rejected.* > Sign in to Cursor again/,
      /^Model failed: .* > The nearest are composer-2\.5/,
    ),
  );
});

test("an unreachable service is the connection's failure, and an absent tool is none", async () => {
  const home = await homeWith();
  await home.standIn.close();
  expect(await troubles(home, { PATH: "" })).toEqual(
    like(
      1,
      /^Connection failed: .* > Check your network/,
      /^Sign-in skipped/,
      /^Model skipped/,
      /^OpenCode skipped: not installed/,
    ),
  );
});

test("a state folder that cannot be made stops the backend too", async () => {
  const home = await wired();
  expect(await troubles(home, { XDG_STATE_HOME: home.path() })).toEqual(
    like(
      1,
      /^State folder failed: .* > .*XDG_STATE_HOME/,
      /^Backend failed/,
      /^Connection skipped/,
      /^Sign-in skipped/,
      /^Model skipped/,
      // OpenCode cannot start without a state folder either.
      /^OpenCode warning: .*version cannot be told/,
    ),
  );
});

test("an untested platform is a warning", () => {
  expect(checkRuntime({ ...process, platform: "win32" })).toMatchObject({
    status: "warning",
    remedy: expect.stringContaining("WSL"),
  });
});

test.each(["--live", "--compaction"])("%s without a terminal needs --yes", async (flag) => {
  const home = await wired();
  expect(await home.run(["doctor", flag])).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("Add --yes"),
  });
  expect(home.standIn.calls).toEqual([]);
});

test("--live shows progress apart from a report that is safe to paste, and leaves no conversation", async () => {
  const refusal = `user@example.test may not, with ${KEY}\u001b[2J`;
  const script = (run) =>
    run.tools[0]?.name === "run_build" ? run.fail("permission_denied", refusal) : goodModel(run);
  const home = await wired({ script });
  storeKey(home, KEY);
  const { code, stdout, stderr } = await home.run(["doctor", "--compaction", "--yes"], { CURSOR_API_KEY: "" });
  expect(stdout).toMatch(
    /ok +Instructions[^]*ok +Usage.*\nfailed +Slow tool .*\[email\] may not, with \[redacted\] \(access-denied\)/,
  );
  expect(stdout).toMatch(/skipped +Compaction.*\nok +Spent +\d\d model calls, [\d,]+ input and \d+0 output tokens/);
  expect(stderr).toContain("[19/21] Keeping a tool's result back for 90 s…\n");
  expect([code, home.agentFolders(), home.engines().filter(isAlive)]).toEqual([1, [], []]);
});

test("a terminal is told the cost, and Enter declines", async () => {
  const home = await wired();
  const terminal = openTerminal(process.execPath, [CLI, "doctor", "--compaction"], { cwd: home.root, env: home.env });
  await terminal.shows("requests to composer-2.5 and one in Max Mode, with CURSOR_API_KEY? Filling its context window");
  terminal.type("\r");
  await terminal.shows("declined");
  expect([await terminal.exited, home.standIn.requests]).toEqual([0, []]);
});

test("Ctrl+C during the wait stops the run and still gives the report", async () => {
  const home = await wired({ script: goodModel });
  const terminal = openTerminal(process.execPath, [CLI, "doctor", "--live"], { cwd: home.root, env: home.env });
  await terminal.shows("Send about 30");
  terminal.type("y");
  const parked = await home.standIn.waitForRun((run) => run.tools[0]?.name === "run_build");
  await expect.poll(terminal.screen).toMatch(/back for 90 s… [1-9]\d* s/);
  terminal.type("\u0003");
  await terminal.shows("0 failed, 6 skipped");
  await parked.ended;
  expect([await terminal.exited, home.agentFolders()]).toEqual([130, []]);
});

test.each(["setup", "doctor"])("%s --help has an example", async (command) => {
  expect((await (await homeWith()).run([command, "--help"])).stdout).toContain(`Example:\n  anycursor ${command} `);
});

test.each([
  [["setup", "--dry-run"], "Nothing was changed"],
  [["doctor"], "skipped."],
])("%j is in colour in a terminal, unless NO_COLOR is set", async (args, end) => {
  const home = await homeWith({ "opencode.json": "{}" });
  async function isColoured(env) {
    const terminal = openTerminal(process.execPath, [CLI, ...args], { cwd: home.root, env: { ...home.env, ...env } });
    await terminal.shows(end);
    return /\[\d+m/.test(terminal.raw());
  }
  expect(await Promise.all([isColoured({}), isColoured({ NO_COLOR: "1" })])).toEqual([true, false]);
});

test("a reader that stops early is no failure", async () => {
  const home = await wired();
  const child = spawn(process.execPath, [CLI, "doctor"], { cwd: home.root, env: home.env });
  child.stdout.destroy();
  expect(await Promise.all([readAll(child.stderr), once(child, "exit")])).toEqual(["", [0, null]]);
});
