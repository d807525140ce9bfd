// `anycursor trust`, as a person meets it.
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { digestOf } from "../../src/contract/records.ts";
import { CLI, runCommand } from "../support/command.ts";
import { openTerminal } from "../support/terminal.ts";
import { createWorld, filesUnder, worldForTest, writeFiles } from "../support/world.ts";
import { cloneWithCommands } from "./support.ts";

const HOOKS = '{"version":1,"hooks":{"stop":[{"command":"make check"}]}}';
const trustIn = (world, folder, ...flags) => runCommand(world, ["trust", "--cwd", folder, ...flags]);

test("it shows every command and asks, and the answer holds for that folder alone", async () => {
  const world = await worldForTest();
  const clone = cloneWithCommands(world);
  async function answer(keys) {
    const terminal = openTerminal(process.execPath, [CLI, "trust"], { cwd: clone.folder, env: world.env });
    await terminal.shows("Let Cursor start these");
    terminal.type(keys);
    await terminal.exited;
  }
  await answer("\r");
  const { code, stdout, stderr } = await clone.trust();
  expect([code, stderr]).toEqual([1, expect.stringContaining("add --yes")]);
  expect(stdout).toContain(
    `${clone.folder}/.cursor/hooks.json (waiting)\n  hook preToolUse: sh tools/hook.sh\n  Read these too, since they are run: tools/hook.sh\n`,
  );
  for (const name of ["server", "claude-hook", "local-hook"]) expect(stdout).toContain(`${clone.marks}/${name}`);

  await answer("y");
  expect(await clone.trust()).toMatchObject({ code: 0, stdout: expect.stringContaining("All of these are trusted") });
  cpSync(clone.folder, `${clone.folder}-copy`, { recursive: true });
  expect((await trustIn(world, `${clone.folder}-copy`)).stdout).not.toContain("(trusted)");
  expect(clone.ran()).toEqual([]);
});

test("a coding tool's model cannot agree", async () => {
  const world = await worldForTest();
  const { folder } = world.project({ ".cursor/hooks.json": HOOKS });
  const refused = await runCommand(world, ["trust", "--yes", "--cwd", folder], { env: { CLAUDECODE: "1" } });
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("a terminal of your own")]);
  expect(filesUnder(join(world.state, "trust"))).toEqual([]);
});

test.concurrent.for([
  [
    "with a byte order mark, comments and a trailing comma",
    `\uFEFF// Ours\r\n${HOOKS.replace("}]", "},]")}`,
    "make check",
  ],
  ["with a URL", HOOKS.replace("check", "URL=http://localhost/"), "make URL=http://localhost/"],
  [
    "with text that would hide itself",
    HOOKS.replace("check", "a\\r\\u001b[2K\\u202eb"),
    "make a\\u{d}\\u{1b}[2K\\u{202e}b",
  ],
  [
    "that only Cursor's reading of comments finds",
    `{"a":"/*","b":{"c":"*/",${HOOKS.slice(1, -1)},"d":"/*"},"e":"*/"}`,
    "make check",
  ],
])("a command is shown from a file %s", async ([, text, shown], { expect, onTestFinished }) => {
  const world = await createWorld();
  onTestFinished(() => world.close());
  writeFiles(world.root, { ".cursor/hooks.json": text });
  expect((await trustIn(world, world.root)).stdout).toContain(`(waiting)\n  hook stop: ${shown}\n`);
});

test("there is nothing to trust in files without commands, or in the home folder", async () => {
  const world = await worldForTest();
  const { folder } = world.project({
    ".cursor/mcp.json": '{"mcpServers":{}}',
    ".cursor/settings.json": '{"plugins":{"linter":{"enabled":false}}}',
    ".claude/settings.json": '{"permissions":{"allow":["Bash(ls)"]}}',
  });
  symlinkSync("/dev/zero", join(folder, ".cursor/hooks.json"));
  writeFiles(world.home, { ".cursor/hooks.json": HOOKS, ".git/HEAD": "", "notes/todo.txt": "" });
  for (const each of [folder, world.home, join(world.home, "notes")]) {
    expect(await trustIn(world, each)).toMatchObject({ code: 0, stdout: expect.stringContaining("names no commands") });
  }
});

test("trust that was stored in version 1 of its format holds", async () => {
  const world = await worldForTest();
  const { folder } = world.project({
    ".cursor/hooks.json": HOOKS.replace("make", "sh check.sh"),
    "check.sh": "true\n",
  });
  cpSync(join(import.meta.dirname, "trust-v1.sample"), join(world.state, "trust", `${digestOf(folder)}.json`));
  expect((await trustIn(world, folder)).stdout).toContain("All of these are trusted");
});
