import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runNode } from "./support/command.ts";
import { PACKAGE_ROOT } from "./support/opencode-home.ts";
import { openTerminal } from "./support/terminal.ts";
import { filesUnder, worldForTest, writeFiles } from "./support/world.ts";

const START = join(PACKAGE_ROOT, "scripts/start/main.ts");

test("with no sign-in and no terminal, the scripted demo fixes the test and leaves the home folder empty", async () => {
  const world = await worldForTest();
  const { stdout, code } = await runNode([START], { env: { ...world.env, CURSOR_API_KEY: undefined } });
  expect(stdout).toMatch(
    /No Cursor sign-in.*SCRIPTED.*Fixed: the test passes.*Checked afterwards: the scratch project's test passes/s,
  );
  expect([code, filesUnder(world.home), world.standIn.calls]).toEqual([0, [], []]);
});

test("with a key stored in OpenCode it uses the service, and leaves OpenCode's config alone", async () => {
  const world = await worldForTest();
  const project = world.project();
  const config = '{ "model": "other/model" }';
  writeFiles(world.home, {
    ".config/opencode/opencode.json": config,
    ".config/anycursor/config.jsonc": '{ "fast": true }',
    ".local/share/opencode/auth.json": JSON.stringify({ cursor: { type: "api", key: "stored-key" } }),
  });
  const terminal = openTerminal(process.execPath, [START, project.folder], {
    cwd: world.root,
    env: { ...world.env, CURSOR_API_KEY: "" },
  });
  await terminal.shows("Composer 2.5");
  terminal.type("Hello there");
  await terminal.shows("Hello there");
  terminal.type("\r");
  const run = await world.standIn.waitForRun(({ prompt }) => prompt === "Hello there");
  await terminal.shows("Hello from the stand-in");
  await run.ended;
  terminal.type("\u0003");
  await terminal.exited;

  expect(run).toMatchObject({ apiKey: "stored-key", model: { params: [{ id: "fast", value: "true" }] } });
  expect(filesUnder(join(world.home, ".config/opencode")).map((path) => readFileSync(path, "utf8"))).toEqual([config]);
  expect(filesUnder(world.home).filter((path) => path.endsWith(".db"))).toEqual([]);
});
