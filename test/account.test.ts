import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CLI, runCommand } from "./support/command.ts";
import { openTerminal } from "./support/terminal.ts";
import { filesUnder, KEY, NEW_MODEL, worldForTest } from "./support/world.ts";

async function signedOut() {
  const world = await worldForTest();
  delete world.env.CURSOR_API_KEY;
  return world;
}

const inTerminal = (world, args, env) =>
  openTerminal(process.execPath, [CLI, ...args], { cwd: world.root, env: { ...world.env, ...env } });
const json = async (world, args, options) => JSON.parse((await runCommand(world, [...args, "--json"], options)).stdout);

async function loginPage(terminal) {
  await terminal.shows("Waiting");
  return /http:\S+/.exec(terminal.screen().replace(/(\S{100,})\n/, "$1"))[0];
}

describe("login", () => {
  test("by browser signs in and fetches the account's models, and logout undoes both", async () => {
    const world = await signedOut();
    world.standIn.models = [...world.standIn.models, NEW_MODEL];
    const terminal = inTerminal(world, ["login"]);
    await fetch(await loginPage(terminal));
    expect(await terminal.exited).toBe(0);
    await terminal.shows("Signed in as user@example.test");
    expect((await runCommand(world, ["models"])).stdout).toContain("nova-1");
    expect((await runCommand(world, ["ask", "TEXT In"])).stdout).toBe("In\n");
    expect(world.standIn.requests[0].apiKey).toMatch(/^minted-key-/);
    expect(terminal.screen() + world.logText()).not.toContain("minted-key");

    expect((await runCommand(world, ["logout"])).stdout).toContain("Signed out");
    expect((await runCommand(world, ["ask", "Hi"])).stderr).toContain("anycursor login");
    expect((await runCommand(world, ["models"])).stdout).not.toContain("nova-1");
    expect((await runCommand(world, ["logout"])).stdout).toContain("no login");
  });

  test("that is refused in the browser fails, and stores nothing", async () => {
    const world = await signedOut();
    const terminal = inTerminal(world, ["login"]);
    await fetch(`${await loginPage(terminal)}&deny`);
    expect(await terminal.exited).toBe(1);
    await terminal.shows("The browser sign-in did not finish");
    expect(filesUnder(join(world.home, ".cursor"))).toEqual([]);
  });

  test("by key does not echo it, and a wrong or empty key does not replace it", async () => {
    const world = await signedOut();
    const terminal = inTerminal(world, ["login", "--key"]);
    await terminal.shows("Paste your Cursor API key");
    terminal.type(`${KEY}\r`);
    expect(await terminal.exited).toBe(0);
    await terminal.shows("Signed in");
    expect(terminal.screen()).not.toContain(KEY);
    expect(statSync(join(world.home, ".cursor/sdk/auth.json")).mode & 0o077).toBe(0);

    const wrong = await runCommand(world, ["login", "--key"], { input: "invalid-key\r\n" });
    expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining("did not accept") });
    expect(await runCommand(world, ["login", "--key"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no key"),
    });
    await runCommand(world, ["ask", "Hi"]);
    expect(world.standIn.requests[0].apiKey).toBe(KEY);
  });

  test.each([
    ["in quotes", `"${KEY}" \r\n`],
    ["in UTF-16", Buffer.from(`\uFEFF'${KEY}'\r\n`, "utf16le")],
  ])("a key that is piped in %s is stored as it was meant", async (_, input) => {
    const world = await signedOut();
    expect((await runCommand(world, ["login", "--key"], { input })).code).toBe(0);
    expect(JSON.parse(readFileSync(join(world.home, ".cursor/sdk/auth.json"), "utf8")).apiKey).toBe(KEY);
  });
});

describe("models", () => {
  test("prints the shipped list at once, with context, prices and levels", async () => {
    const world = await worldForTest();
    const { stdout } = await runCommand(world, ["models"]);
    expect(stdout).toMatch(/^gpt-5\.5@1m +paid +1M +\$5 +\$0\.5 +\$30 +off low medium high xhigh +Max Mode$/m);
    expect(stdout).toMatch(/^claude-opus-5:fast +paid +300k +- +- +- +off/m);
    expect([stdout.includes("ships with anycursor"), world.standIn.calls]).toEqual([true, []]);
  });

  test("sync-models shows what changed, for that account alone, and a failure keeps the list", async () => {
    const world = await worldForTest();
    const others = world.standIn.models.filter(({ id }) => id !== "kimi-k3");
    world.standIn.models = [
      NEW_MODEL,
      ...others.map((model) => (model.id === "glm-5p3" ? { ...model, displayName: "GLM" } : model)),
    ];
    expect(await json(world, ["sync-models"])).toEqual({
      added: ["nova-1"],
      removed: ["kimi-k3"],
      changed: ["glm-5p3"],
    });
    expect((await runCommand(world, ["sync-models"])).stdout).toContain("Nothing changed");

    world.standIn.models = [];
    expect(await runCommand(world, ["sync-models"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("empty"),
    });
    const first = async (env) => (await json(world, ["models"], { env })).find(({ included }) => !included);
    expect(await first()).toEqual({ id: "nova-1", name: "Nova 1", included: false, window: 200_000, levels: [] });
    expect((await first({ CURSOR_API_KEY: "another-key" })).id).toBe("auto-smart");

    const [file] = filesUnder(join(world.state, "catalogs"));
    expect(file + readFileSync(file, "utf8")).not.toContain(KEY);
    writeFileSync(file, '{"version":1,"fetchedAt":1,"models":[{');
    expect((await first()).id).toBe("auto-smart");
  });

  test("one that Cursor added since the last fetch works at once, unknown parameters included", async () => {
    const world = await worldForTest({ models: [NEW_MODEL] });
    expect((await runCommand(world, ["ask", "-m", "nova-1", "--thinking", "high", "TEXT New"])).stdout).toBe("New\n");
    expect(world.standIn.requests[0].model).toMatchObject({ id: "nova-1", params: [{ id: "mood", value: "wild" }] });
  });
});

test("usage sums exact calls by day and model, and says which have no price", async () => {
  const world = await worldForTest({
    script: (run) => (run.usage({ input: 100_000, cacheRead: 50_000, output: 10_000 }), run.text("ok")),
  });
  expect((await runCommand(world, ["usage"])).stdout).toContain("No model calls");
  await Promise.all(
    ["composer-2.5", "composer-2.5", "composer-2.5:fast", "auto"].map((model) =>
      runCommand(world, ["ask", "-m", model, "Hi"]),
    ),
  );
  const [ledger] = filesUnder(join(world.state, "usage"));
  writeFileSync(join(world.state, "usage/2001-01-01.jsonl"), readFileSync(ledger));
  appendFileSync(ledger, '\n{"version":1,"mod');

  const { stdout, stderr } = await runCommand(world, ["usage"]);
  expect(stdout).toMatch(
    /composer-2\.5 +2 +200,000 +50% +20,000 +\$0\.1200\n.*:fast +1 .*\$0\.3250\n.*default +1 .* -\nTotal +4 .*\$0\.4450\*/,
  );
  expect([stdout, stderr]).toEqual([
    expect.stringContaining("no known price, on: default"),
    expect.stringContaining("left out 1"),
  ]);
  expect((await json(world, ["usage", "--days", "2"])).map(({ cost }) => cost)).toEqual([
    expect.closeTo(0.12),
    expect.closeTo(0.325),
    undefined,
  ]);
  expect((await runCommand(world, ["usage", "--days", "0"])).stderr).toContain("whole number from 1");
});

test("every command's help has an example", async () => {
  const world = await worldForTest();
  const { stdout } = await runCommand(world, ["--help"]);
  const names = [...stdout.split("Commands:")[1].matchAll(/^ {2}([a-z-]+)/gm)]
    .map((match) => match[1])
    .filter((name) => name !== "help");
  expect(names).toContain("sync-models");
  for (const name of names)
    expect((await runCommand(world, [name, "--help"])).stdout).toMatch(new RegExp(`Examples?:\\n.*anycursor ${name}`));
});

test("a terminal gets styles, unless NO_COLOR is set", async () => {
  const world = await worldForTest();
  for (const [env, styled] of [
    [{}, true],
    [{ NO_COLOR: "1" }, false],
  ]) {
    const terminal = inTerminal(world, ["models"], env);
    await terminal.shows("List prices");
    expect(terminal.raw().includes("\u001b[")).toBe(styled);
  }
});
