import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { checkServerAndClients } from "../../dist/doctor/server-checks.js";
import { VERSION } from "../../dist/system/installation.js";
import { CLI } from "../support/command.ts";
import { openTerminal } from "../support/terminal.ts";
import { filesUnder, isAlive, KEY, writeFiles } from "../support/world.ts";
import { worldWithClients, writeLogin } from "./support.ts";

const DAY_MS = 86_400_000;
const TOKEN = "made-up-token-0001";

async function listen(health) {
  const server = createServer((_, response) => response.end(JSON.stringify(health)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, port: server.address().port };
}

const statusOf = async (world, env) => JSON.parse((await world.command(["status", "--json"], { env })).stdout);

test("a detached server takes the port setting, is seen by status and doctor, and stops", async () => {
  const world = await worldWithClients();
  const { server: holder, port } = await listen({});
  const url = `http://127.0.0.1:${port}`;
  writeFiles(world.home, {
    ".config/anycursor/config.jsonc": JSON.stringify({ port }),
    ".claude/settings.json": JSON.stringify({ env: { ANTHROPIC_BASE_URL: url } }),
    ".codex/config.toml": 'model_provider = "a"\n[model_providers.a]\nbase_url = "http://127.0.0.1:1/v1"',
  });
  const doctor = async () =>
    (await checkServerAndClients({ port }, world.env, world.root)).map(({ check, status }) => `${check} ${status}`);
  expect(await world.command(["serve", "--detach"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is taken"),
  });
  await once(holder.close(), "close");
  expect(await doctor()).toEqual(["Server skipped", "Claude Code warning"]);

  onTestFinished(() => world.command(["serve", "--stop"]));
  expect(await world.command(["serve", "--detach"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`at ${url}\n`),
  });
  expect((await world.command(["serve", "--detach"])).stdout).toContain(`already serving at ${url}`);
  const other = { CURSOR_API_KEY: "another-made-up-key", ANYCURSOR_BUDGET: "2" };
  const refused = await world.command(["serve", "--detach"], { env: other });
  expect([refused.code, ...refused.stderr.split("\n").slice(1, 3)]).toEqual([
    1,
    "  CURSOR_API_KEY: it has one, and this command has another",
    "  budget: it has the settings file's, and this command has 2",
  ]);
  expect(readFileSync(filesUnder(join(world.state, "servers"))[0], "utf8")).not.toContain(KEY);
  // The running server follows the file's budget.
  writeFiles(world.home, { ".config/anycursor/config.jsonc": JSON.stringify({ port, budget: 3 }) });
  expect((await world.command(["serve", "--detach"])).code).toBe(0);
  const { servers } = await statusOf(world);
  expect(servers).toEqual([{ url, version: VERSION, pid: expect.any(Number), responding: true }]);
  expect(await doctor()).toEqual(["Server ok", "Claude Code ok"]);
  expect((await world.command(["serve", "--stop", "--port", "1"])).stdout).toBe("No server is running on port 1.\n");

  expect(await world.command(["serve", "--stop"])).toMatchObject({
    code: 0,
    stdout: `Stopped the server at ${url}.\n`,
  });
  expect(readdirSync(join(world.state, "servers"))).toEqual([]);
  await expect.poll(() => [servers[0].pid, ...world.engines()].filter(isAlive)).toEqual([]);
});

test("a stored server of another version is named, and a process that only has a dead server's id is left alone", async () => {
  const world = await worldWithClients();
  const health = { name: "anycursor", pid: process.pid };
  const { port } = await listen(health);
  const sample = JSON.parse(readFileSync(join(import.meta.dirname, "samples", "server.json"), "utf8"));
  writeFiles(world.state, { [`servers/${process.pid}.json`]: JSON.stringify({ ...sample, pid: process.pid, port }) });
  expect((await world.command(["status"])).stdout).toContain(`version 0.0.9, process ${process.pid}. Restart it`);

  health.pid++;
  expect(await world.command(["serve", "--stop"])).toMatchObject({ code: 0, stdout: "No server is running.\n" });
  expect(readdirSync(join(world.state, "servers"))).toEqual([]);
});

test("in a terminal each request is a line, and status then shows what it cost", async () => {
  const world = await worldWithClients();
  Object.assign(world.env, { ANYCURSOR_TOKEN: TOKEN, ANYCURSOR_BUDGET: "5" });
  const terminal = openTerminal(process.execPath, [CLI, "serve", "--port", "0"], { cwd: world.root, env: world.env });
  await terminal.shows("Press Ctrl+C");
  const post = (model) =>
    fetch(`${/http:\S+/.exec(terminal.screen())[0]}/v1/messages`, {
      method: "POST",
      headers: { "x-api-key": TOKEN, "x-claude-code-session-id": "s-1" },
      body: JSON.stringify({ model, max_tokens: 100, messages: [{ role: "user", content: "Hi" }] }),
    });
  await post("gpt-5.5");
  await post("no\u001b]0;title\u0007\nsuch");
  await terminal.shows("unknown-model");
  expect(terminal.screen().split("\n").slice(-2)).toEqual([
    expect.stringMatching(
      /^\d\d:\d\d:\d\d {2}200 {2}POST \/v1\/messages {2}claude {2}gpt-5\.5 .*100 in, 10 out {2}\$0\.0\d+ {2}[\d.]+ s$/,
    ),
    expect.stringMatching(/ 404 .* unknown-model$/),
  ]);
  expect(terminal.raw()).not.toContain("\u001b]0;");

  const [cost] = /\$0\.\d+/.exec(terminal.screen());
  const today = `today ${cost} of $5.00 (0%) · paid today ${cost}\n`;
  const line = async (input) => (await world.command(["status", "--line"], { input })).stdout;
  const fromClaude = (session_id) => {
    const current_usage = { input_tokens: 1000, cache_read_input_tokens: 249_000, output_tokens: 7 };
    return JSON.stringify({ session_id, model: { id: "gpt-5.5@1m[1m]" }, context_window: { current_usage } });
  };
  expect(await line(fromClaude("s-1"))).toBe(`GPT-5.5 (1M) · paid · 250k/1M (25%) · session ${cost} · ${today}`);
  expect(await line(fromClaude("s-2"))).toContain("session $0.00 ·");
  expect(await line("not JSON")).toBe(`GPT-5.5 · paid · 100/272k (0%) · session ${cost} · ${today}`);
  expect((await world.command(["status"])).stdout).toMatch(
    `Today:   ${cost} at list prices ($0.00 included, ${cost} paid)\nBudget:  $5.00 a day`,
  );
  terminal.type("\u0003");
  expect(await terminal.exited).toBe(0);
});

test("status names the account and its key, warns a week before the login expires, and says when it has", async () => {
  const world = await worldWithClients();
  const text = async () => (await world.command(["status"])).stdout;
  expect(await text()).toMatch(
    /^Account: user@example\.test\nKey: +from CURSOR_API_KEY\nBackend: Cursor's SDK\nModel: +composer-2\.5 \(included\)\nServer: +not running\n/,
  );
  expect((await statusOf(world, { CURSOR_API_KEY: "invalid-key" })).account.state).toBe("rejected");
  expect((await statusOf(world, { CURSOR_API_KEY: "" })).account).toEqual({
    state: "signed-out",
    warning: expect.stringContaining("anycursor login"),
  });

  const expiresAt = Date.now() + 7.1 * DAY_MS;
  writeLogin(world, expiresAt);
  expect((await statusOf(world)).account).toEqual({
    state: "signed-in",
    email: "user@example.test",
    source: "anycursor's login",
    expiresAt: new Date(expiresAt).toISOString(),
  });
  writeLogin(world, Date.now() + 6.9 * DAY_MS);
  expect(await text()).toContain("Your Cursor login expires in 7 days. Run `anycursor login`");
  writeLogin(world, Date.parse("2020-06-15T12:00:00Z"));
  expect(await text()).toMatch(/user@example\.test \(expired\)\n.*expired on 2020-06-1\d\n[^]*has expired/);
});
