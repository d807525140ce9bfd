import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { PACKAGE_ROOT, PLUGIN_URL } from "../support/opencode-home.ts";
import { openTerminal } from "../support/terminal.ts";
import { writeFiles } from "../support/world.ts";
import { edited, FORMS, original } from "./forms.ts";
import { CLI, homeWith } from "./support.ts";

const FORM = FORMS["comments and trailing commas"];
const [BEFORE, AFTER] = [original(FORM), edited(FORM, PLUGIN_URL)];

test("shows a diff, keeps comments, mode and a backup; a second run changes nothing; --remove undoes it", async () => {
  const home = await homeWith({ "opencode.json": BEFORE });
  chmodSync(home.path(), 0o640);
  const first = await home.run(["setup", "--yes"]);
  expect(first).toEqual({
    code: 0,
    stdout: expect.stringContaining(`\n+  "plugin": ["${PLUGIN_URL}"],\n`),
    stderr: "",
  });
  expect([home.read(), home.read("opencode.json.1.bak")]).toEqual([AFTER, BEFORE]);
  expect([home.path(), home.path("opencode.json.1.bak")].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o640, 0o600,
  ]);

  expect(await home.run(["setup"])).toMatchObject({ code: 0, stdout: expect.stringContaining("already set up") });
  expect(readdirSync(home.folder)).toEqual(["opencode.json", "opencode.json.1.bak"]);

  await home.run(["setup", "opencode", "--remove", "--yes"]);
  expect(["", ".1.bak", ".2.bak"].map((end) => home.read(`opencode.json${end}`))).toEqual([BEFORE, BEFORE, AFTER]);
});

test.each([
  [["--dry-run", "--yes"], 0, /^$/],
  [[], 1, /no terminal.*--yes/],
])("setup %j shows the diff and writes nothing", async (flags, code, complaint) => {
  const home = await homeWith({ "opencode.json": BEFORE });
  expect(await home.run(["setup", ...flags])).toEqual({
    code,
    stdout: expect.stringContaining(PLUGIN_URL),
    stderr: expect.stringMatching(complaint),
  });
  expect([readdirSync(home.folder), home.read()]).toEqual([["opencode.json"], BEFORE]);
});

test.each([
  ["yes", "y", 0, AFTER],
  ["no", "n", 0, BEFORE],
  ["Ctrl+C", "\u0003", 130, BEFORE],
])("a terminal is asked, and answers %s", async (_, keys, code, text) => {
  const home = await homeWith({ "opencode.json": BEFORE });
  const terminal = openTerminal(process.execPath, [CLI, "setup"], { cwd: home.root, env: home.env });
  await terminal.shows("Make this change?");
  terminal.type(keys);
  expect([await terminal.exited, home.read()]).toEqual([code, text]);
});

test("an edit made while the question is open is not overwritten", async () => {
  const home = await homeWith({ "opencode.json": BEFORE });
  const terminal = openTerminal(process.execPath, [CLI, "setup"], { cwd: home.root, env: home.env });
  await terminal.shows("Make this change?");
  writeFiles(home.folder, { "opencode.json": "{}" });
  terminal.type("y");
  await terminal.shows("has changed since");
  expect([await terminal.exited, home.read()]).toEqual([1, "{}"]);
});

test.each([
  ["a missing comma", '{\r\n  "a": "sk-secret"\r\n  "b": 1\r\n}', /comma expected at line 3, column 3/],
  ["a slip behind a byte order mark", "\uFEFF{ x }", /at line 1, column 3/],
  ["a plugin that is no list", '{\n  "plugin": "x"\n}', /"plugin" is not a list at line 2, column 13/],
  ["UTF-16", Buffer.from("\uFEFF{}", "utf16le"), /not UTF-8.*Save it as UTF-8/],
  ["Latin-1", Buffer.from("{} // caf\u00e9", "latin1"), /not UTF-8.*Save it as UTF-8/],
  ["a read-only file", "{}", /read-only.*by hand/, 0o444],
])("%s: the file is left alone, and the cause named", async (_, content, cause, mode = 0o644) => {
  const home = await homeWith({ "opencode.json": content });
  chmodSync(home.path(), mode);
  const { code, stdout, stderr } = await home.run(["setup", "--yes"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
  expect(stderr).toContain(home.path());
  expect(stdout + stderr).not.toContain("sk-secret");
  expect([readdirSync(home.folder), readFileSync(home.path())]).toEqual([["opencode.json"], Buffer.from(content)]);
});

test("the diff shows no value or comment, which may hold a key, and no control code", async () => {
  const plugins = '["git+https://me:secret1@example.test/a?t=secret2", ["b", { "token": "secret3" }]]';
  const text = `// secret4\n{ "key\u009b": "secret5", /* secret6 */ "plugin": ${plugins} }`;
  const { stdout } = await (await homeWith({ "opencode.json": text })).run(["setup", "--dry-run"]);
  expect(stdout).toContain(`["b", { "token": "…" }], "${PLUGIN_URL}"]`);
  expect(stdout).not.toMatch(/secret|[^\P{Cc}\n]/u);
});

test.each([
  ["exists", { "dotfiles/oc.json": BEFORE }],
  ["is missing", {}],
])("a symlink whose target %s stays a symlink", async (_, files) => {
  const home = await homeWith({ ".gitignore": "" });
  writeFiles(home.home, files);
  symlinkSync("../../dotfiles/oc.json", home.path());
  await home.run(["setup", "--yes"]);
  expect([lstatSync(home.path()).isSymbolicLink(), readdirSync(join(home.home, "dotfiles"))]).toEqual([
    true,
    ["oc.json"],
  ]);
  expect(home.read()).toContain(PLUGIN_URL);
});

test("the entry is the link that an upgrade keeps, not the folder behind it", async () => {
  const home = await homeWith();
  const linked = join(home.root, "my prefix", "lib", "anycursor");
  for (const name of ["lib", "bin"]) mkdirSync(join(home.root, "my prefix", name), { recursive: true });
  symlinkSync(PACKAGE_ROOT, linked);
  symlinkSync("../lib/anycursor/dist/cli/main.js", join(home.root, "my prefix/bin/anycursor"));
  await home.run(["setup", "opencode", "--yes"], {}, join(home.root, "my prefix/bin/anycursor"));
  expect(JSON.parse(home.read()).plugin).toEqual([pathToFileURL(linked).href]);
  expect((await home.run(["setup"])).stdout).toContain("already set up");
});

test.each([
  [["vim"], /no set-up for "vim".*anycursor setup opencode/],
  [[], /No supported tool was found.*anycursor setup opencode/],
])("setup %j without OpenCode says what can be set up", async (args, message) => {
  const outcome = await (await homeWith()).run(["setup", ...args], { PATH: "" });
  expect(outcome).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
});

test("another Cursor plugin is named, and left in place", async () => {
  const home = await homeWith({ "opencode.json": '{"plugin":["@stablekernel/opencode-cursor@latest"]}' });
  const { stdout } = await home.run(["setup", "--yes"]);
  expect(stdout).toMatch(/Warning: .*@stablekernel\/opencode-cursor, which may also claim the provider id "cursor"/);
  expect(JSON.parse(home.read()).plugin).toEqual(["@stablekernel/opencode-cursor@latest", PLUGIN_URL]);
});
