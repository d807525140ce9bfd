import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { restoreDefaults, saveDefaults } from "../../dist/launch/picks.js";
import { versionOf } from "../../dist/launch/version.js";
import { writeFiles } from "../support/world.ts";

function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "anycursor-")));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** What the file holds after a launch that found `before` there, and whose client left `during`. */
function afterLaunch(name, before, during, modelKey = ["model"]) {
  const folder = scratch();
  const path = join(folder, name);
  if (before !== undefined) writeFileSync(path, before);
  const saved = saveDefaults(folder, { path, modelKey, otherKeys: [["effort"]] }, ["grok-4.7"]);
  writeFileSync(path, during);
  restoreDefaults(saved);
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

test.each([
  [
    "a pick",
    '{ "model": "opus" /* mine */ }',
    '{ "model": "grok-4.7" /* mine */, "effort": "low" }',
    '{ "model": "opus" /* mine */ }',
  ],
  ["a pick and another change", "{}", '{\n  "model": "grok-4.7",\n  "theme": "dark"\n}', '{\n  "theme": "dark"\n}'],
  ["the Default row", '{"model": "opus", "a": 1}', '{"a": 1}', '{"a": 1, "model": "opus"}'],
  ["only a level", '{"effort": "high"}', '{"effort": "low"}', '{"effort": "high"}'],
  ["a pick in a new file", undefined, '{"model": "grok-4.7"}', undefined],
  [
    "a choice in the plain command",
    '{"model": "opus"}',
    '{"model": "sonnet", "effort": "low"}',
    '{"model": "sonnet", "effort": "low"}',
  ],
  [
    "a byte order mark",
    '\uFEFF{"model": "opus"}\r\n',
    '\uFEFF{"model": "grok-4.7"}\r\n',
    '\uFEFF{"model": "opus"}\r\n',
  ],
])("in JSON, after %s", (_, before, during, after) => {
  expect(afterLaunch("a.json", before, during)).toBe(after);
});

test("a nested key takes the object that was made for it along", () => {
  expect(afterLaunch("a.json", '{"a": 1}', '{"a": 1, "model": {"name": "grok-4.7"}}', ["model", "name"])).toBe(
    '{"a": 1}',
  );
});

const TABLE = '\r\n[profiles.x]\r\nmodel = "grok-4.7"\r\n';

test.each([
  ["a pick", `model = "$&" # mine${TABLE}`, `model = "grok-4.7" # mine\r\neffort = "low"${TABLE}`],
  ["a first pick", `# mine${TABLE}`, `# mine\r\nmodel = "grok-4.7"${TABLE}`],
  ["a removed level", `\uFEFFeffort = "high"\r\nmodel = "a"${TABLE}`, `\uFEFFmodel = "grok-4.7"${TABLE}`],
  ["a pick below a nested list", 'a = [\n  [1],\n]\nmodel = "a"\n', 'a = [\n  [1],\n]\nmodel = "grok-4.7"\n'],
])("in TOML, the text is as it was after %s", (_, before, during) => {
  expect(afterLaunch("a.toml", before, during)).toBe(before);
});

test("an edit that would change anything else is refused", () => {
  const notes = 'notes = """\nmodel = "text"\n"""\n';
  expect(() => afterLaunch("a.toml", `${notes}model = "a"`, `${notes}model = "grok-4.7"`)).toThrow(
    /cannot be edited safely/,
  );
});

test("a linked config stays a link, and keeps its mode", () => {
  const folder = scratch();
  const [path, target] = [join(folder, "a.json"), join(folder, "dotfile")];
  writeFileSync(target, "{}");
  chmodSync(target, 0o640);
  symlinkSync(target, path);
  const saved = saveDefaults(folder, { path, modelKey: ["model"], otherKeys: [] }, ["grok-4.7"]);
  writeFileSync(path, '{"model":"grok-4.7"}');
  restoreDefaults(saved);
  expect([lstatSync(path).isSymbolicLink(), statSync(target).mode & 0o777, readFileSync(target, "utf8")]).toEqual([
    true,
    0o640,
    "{}",
  ]);
});

test("a stored version holds until the program changes", async () => {
  const HOME = scratch();
  const command = join(HOME, "opencode");
  const install = (version) =>
    writeFileSync(command, `#!/bin/sh\necho ${version}; exit\n${"#".repeat(2e6)}`, { mode: 0o755 });
  install("1.19.5");
  const { size, ctimeMs } = statSync(command);
  const sample = JSON.parse(readFileSync(join(import.meta.dirname, "samples", "opencode-version.json"), "utf8"));
  const stored = JSON.stringify({ ...sample, stamp: `${command} ${size} ${ctimeMs}` });
  writeFiles(HOME, { ".local/state/anycursor/launches/opencode-version.json": stored });
  expect(await versionOf("opencode", { command, args: [] }, { HOME })).toBe("2.2.5");
  install("3.0.10000");
  expect(await versionOf("opencode", { command, args: [] }, { HOME })).toBe("3.0.10000");
});
