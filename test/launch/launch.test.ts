import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI } from "../support/command.ts";
import { PLUGIN_URL } from "../support/opencode-home.ts";
import { openTerminal } from "../support/terminal.ts";
import { isAlive, NEW_MODEL, writeFiles } from "../support/world.ts";
import { settingsOf, worldWithClients, writeLogin } from "./support.ts";

const SETTINGS = ".claude/settings.json";
const launchesOf = (world) => readdirSync(join(world.state, "launches"));
const statusOf = async (url, token) => (await fetch(`${url}/v1/models`, { headers: { "x-api-key": token } })).status;

test("two launches have a server and a token each, pass arguments and exit codes through, and leave nothing", async () => {
  const world = await worldWithClients("claude");
  world.standIn.models = [...world.standIn.models, NEW_MODEL];
  const odd = ["-p", "two words; $(x) 'é'", "--", "--model", "gpt-5.5"];
  const first = await world.start(["claude", "--", ...odd]);
  const second = await world.start(["claude", "--", "--model=gpt-5.5@1m", "-c"]);
  const [a, b] = [first, second].map((each) => settingsOf(each).env);

  expect([first.args.slice(2), second.args.slice(2)]).toEqual([odd, ["-c"]]);
  expect([settingsOf(first).model, a.CLAUDE_CODE_MAX_CONTEXT_TOKENS]).toEqual(["composer-2.5", "200000"]);
  expect(settingsOf(second).model).toBe("gpt-5.5@1m[1m]");
  expect(settingsOf(first).modelPicker.options.at(-1)).toMatchObject({ model: "nova-1", label: "Nova 1" });
  expect(await statusOf(a.ANTHROPIC_BASE_URL, a.ANTHROPIC_AUTH_TOKEN)).toBe(200);
  expect(await statusOf(b.ANTHROPIC_BASE_URL, a.ANTHROPIC_AUTH_TOKEN)).toBe(401);
  expect(JSON.stringify([first.args, first.env]) + world.logText()).not.toContain(a.ANTHROPIC_AUTH_TOKEN);
  expect(statSync(first.args[1]).mode & 0o777).toBe(0o600);

  await first.run("process.exitCode = 7");
  expect(await first.quit()).toEqual({ code: 7, stderr: "" });
  await expect(statusOf(a.ANTHROPIC_BASE_URL, "")).rejects.toThrow();
  expect(await statusOf(b.ANTHROPIC_BASE_URL, b.ANTHROPIC_AUTH_TOKEN)).toBe(200);
  expect((await second.quit()).code).toBe(0);
  expect([launchesOf(world), world.engines().filter(isAlive)]).toEqual([[], []]);
});

test("a signal goes to the client, which decides what it means", async () => {
  const world = await worldWithClients("claude");
  const client = await world.start(["claude"]);
  await client.run("void process.on('SIGINT', () => console.log('\"interrupted\"'))");
  client.child.kill("SIGINT");
  expect(await client.read()).toBe("interrupted");
  client.child.kill("SIGHUP");
  expect([(await client.ended).code, isAlive(client.pid), launchesOf(world)]).toEqual([129, false, []]);
});

test("in a terminal it offers the installed clients, and the client gets one Ctrl+C and the terminal", async () => {
  const world = await worldWithClients("codex", "claude");
  const terminal = openTerminal(process.execPath, [CLI, "launch"], { cwd: world.root, env: world.env });
  await terminal.shows("Codex");
  expect(terminal.screen()).not.toContain("Qwen");
  terminal.type("\r");
  await terminal.shows('"--settings"');
  terminal.type("n = 0, process.on('SIGINT', () => console.log('signal', ++n)), 'tty ' + process.stdout.isTTY\r");
  await terminal.shows("tty true");
  terminal.type("\u0003");
  await terminal.shows("signal 1");
  terminal.type("setTimeout(() => process.exit(n), 500), 0\r");
  expect(await terminal.exited).toBe(1);
});

test("what cannot be launched is refused with the remedy, before any client starts", async () => {
  const world = await worldWithClients("claude", "opencode");
  const refused = async (args, env) => {
    const { code, stdout, stderr } = await world.command(["launch", ...args], { env });
    expect([code, stdout]).toEqual([1, ""]);
    return stderr;
  };
  expect(await refused([])).toMatch(/launch claude\n +anycursor launch opencode\n/);
  expect(await refused([], { PATH: world.home })).toMatch(/Qwen Code +npm install -g @qwen-code\/qwen-code/);
  expect(await refused(["codex"])).toContain("npm install -g @openai/codex");
  expect(await refused(["emacs"])).toContain("Choose one of: claude, codex, copilot, qwen, opencode, kilo, pi");
  expect(await refused(["claude"], { CURSOR_API_KEY: "invalid-key" })).toContain("(key-rejected)");
  expect(await refused(["claude", "--model", "grok-47"])).toMatch(/grok-4\.7.*unknown-model/);
  expect(await refused(["claude", "--", "--settings", "none.json"])).toContain("none.json: there is no such file");
  expect(await refused(["opencode"], { PROBE_VERSION: "1.0.0" })).toContain("too old");
  expect(existsSync(join(world.state, "launches")) ? launchesOf(world) : []).toEqual([]);
});

test.for([
  ["no login", undefined, "not signed in"],
  ["an expired login", 1, "has expired"],
])("with %s it signs in first", async ([, expiresAt, reason]) => {
  const world = await worldWithClients("claude");
  if (expiresAt) writeLogin(world, expiresAt);
  const child = spawn(process.execPath, [CLI, "launch", "claude"], { env: { ...world.env, CURSOR_API_KEY: "" } });
  onTestFinished(() => void child.kill());
  const [told] = await once(child.stderr, "data");
  expect(String(told)).toContain(reason);
  await fetch(/http:\S+/.exec(told)[0]);
  expect(String(await once(child.stdout, "data"))).toContain("--settings");
  expect(world.read(".cursor/sdk/auth.json")).toContain("minted-key");
  child.stdin.end();
  await once(child, "close");
});

test("Claude Code keeps the user's --settings, proxy exceptions and status line, with ours after it", async () => {
  const world = await worldWithClients("claude");
  const own = `read -r input; case $input in *s-1*) echo "it's mine";; esac # a comment`;
  writeFiles(world.home, { [SETTINGS]: JSON.stringify({ statusLine: { type: "command", command: own, padding: 2 } }) });
  const given = JSON.stringify({ env: { MINE: "1", ANTHROPIC_BASE_URL: "own" }, outputStyle: "brief" });
  const client = await world.start(["claude", "--", "--settings", given], {
    HTTPS_PROXY: world.standIn.url,
    no_proxy: "corp",
  });
  const settings = settingsOf(client);
  expect(client.args).toHaveLength(2);
  expect(client.env).toMatchObject({ NO_PROXY: "corp,127.0.0.1", no_proxy: "corp,127.0.0.1" });
  expect(settings).toMatchObject({
    outputStyle: "brief",
    statusLine: { padding: 2 },
    env: {
      MINE: "1",
      ANTHROPIC_BASE_URL: expect.stringMatching(/^http:/),
      ANTHROPIC_DEFAULT_OPUS_MODEL: "claude-opus-5-5",
    },
  });
  const input = JSON.stringify({ session_id: "s-1", model: { id: "composer-2.5" } });
  const env = { ...world.env, PATH: process.env.PATH };
  expect(execFileSync("sh", ["-c", settings.statusLine.command], { input, env, encoding: "utf8" })).toBe(
    "it's mine\nComposer 2.5 · 0/200k (0%) · session $0.00 · today $0.00\n",
  );
});

test("on a plan with only Auto, every model that Claude Code may ask for is Auto", async () => {
  const world = await worldWithClients("claude");
  world.standIn.models = world.standIn.models.filter(({ id }) => id === "default");
  const { model, env } = settingsOf(await world.start(["claude"]));
  const named = Object.entries(env).flatMap(([name, value]) => (name.endsWith("_MODEL") && value ? value : []));
  expect(new Set([model, ...named])).toEqual(new Set(["default"]));
});

test("OpenCode 2 runs standalone, and the plugin is added only if the user's config lacks it", async () => {
  const world = await worldWithClients("opencode");
  const OPENCODE_CONFIG_CONTENT = '{ "plugin": ["mine"], /* kept */ "share": "disabled" }';
  const started = async (PROBE_VERSION) => {
    const { args, env } = await world.start(["opencode", "--", "run", "--", "x"], {
      PROBE_VERSION,
      OPENCODE_CONFIG_CONTENT,
    });
    return [args, JSON.parse(env.OPENCODE_CONFIG_CONTENT)];
  };
  const config = { plugin: ["mine", PLUGIN_URL], share: "disabled", model: "cursor/composer-2.5" };
  expect(await started("opencode v2.2.5")).toEqual([["run", "--standalone", "--", "x"], config]);
  writeFiles(world.home, { ".config/opencode/opencode.json": JSON.stringify({ plugin: [PLUGIN_URL] }) });
  expect(await started("1.19.5")).toEqual([["run", "--", "x"], { ...config, plugin: ["mine"] }]);
});

test("a pick is put back also when launches overlap, or one is killed", async () => {
  const world = await worldWithClients("claude");
  const pick = (model) => writeFiles(world.home, { [SETTINGS]: JSON.stringify({ model, theme: "dark" }) });
  pick("opus");
  const before = world.read(SETTINGS);
  const first = await world.start(["claude"]);
  pick("grok-4.7");
  const second = await world.start(["claude"]);
  await first.quit();
  pick("gpt-5.5@1m[1m]");
  expect((await second.quit()).stderr).toContain("anycursor launch claude --model gpt-5.5@1m");
  expect(world.read(SETTINGS)).toBe(before);

  const killed = await world.start(["claude"]);
  pick("grok-4.7");
  killed.child.kill("SIGKILL");
  await killed.ended;
  expect(isAlive(killed.pid)).toBe(false);
  await (await world.start(["claude"])).quit();
  expect([world.read(SETTINGS), launchesOf(world)]).toEqual([before, []]);
});

test("the defaults that version 1 of the format stored are put back", async () => {
  const world = await worldWithClients("claude");
  const sample = readFileSync(join(import.meta.dirname, "samples", "defaults.json"), "utf8");
  writeFiles(world.home, { [SETTINGS]: '{"model":"grok-4.7","effortLevel":"low"}' });
  writeFiles(world.state, { "launches/99999999/defaults.json": sample.replace("/home/me", world.home) });
  await (await world.start(["claude"])).quit();
  expect(world.read(SETTINGS)).toBe('{"model":"opus"}');
});

test("the key in OpenCode 1's own sign-in is enough, but OpenCode 2 does not read it", async () => {
  const world = await worldWithClients("opencode");
  writeFiles(world.home, {
    ".local/share/opencode/auth.json": JSON.stringify({ cursor: { type: "api", key: "stored-key" } }),
  });
  delete world.env.CURSOR_API_KEY;
  expect(await (await world.start(["opencode"], { PROBE_VERSION: "1.19.5" })).quit()).toEqual({ code: 0, stderr: "" });

  const child = spawn(process.execPath, [CLI, "launch", "opencode"], { env: { ...world.env, PROBE_VERSION: "2.2.5" } });
  onTestFinished(() => (child.kill(), once(child, "close")));
  expect(String(await once(child.stderr, "data"))).toContain("Sign in with your browser");
});
