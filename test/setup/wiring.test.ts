import { expect, test } from "vitest";
import { openCode } from "../../src/setup/opencode.ts";
import { PACKAGE_ROOT, PLUGIN_URL } from "../support/opencode-home.ts";
import { writeFiles } from "../support/world.ts";
import { homeWith } from "./support.ts";

const asTexts = (files) =>
  Object.fromEntries(Object.entries(files).map(([name, value]) => [name, JSON.stringify(value)]));

async function ask(question, files, project = {}) {
  const home = await homeWith(asTexts({ "old/package.json": { name: "anycursor" }, ...files }));
  writeFiles(home.root, asTexts(project));
  return openCode[question]({ env: { ...home.env, HERE: PACKAGE_ROOT }, cwd: home.root, installation: PACKAGE_ROOT });
}
const results = (changes) =>
  Object.fromEntries(changes.map(({ after }) => [after.path.split("/").at(-1), after.values]));
const listing = (...plugin) => ({ "opencode.json": { plugin } });

test.each([
  ["a bare name", ["a", "anycursor@latest"], ["a", PLUGIN_URL]],
  ["another copy, with its options", [["./old", { fast: true }]], [[PLUGIN_URL, { fast: true }]]],
  ["a folder that has gone", ["file:///gone/anycursor"], [PLUGIN_URL]],
  ["a tarball", ["file:/x/anycursor-0.1.0.tgz"], [PLUGIN_URL]],
  ["several copies", [PLUGIN_URL, "a", ["anycursor", { fast: true }], "./old"], ["a", [PLUGIN_URL, { fast: true }]]],
  ["nothing that only sounds alike", ["anycursor-themes"], ["anycursor-themes", PLUGIN_URL]],
])("setup replaces %s", async (_, before, after) => {
  expect(results(await ask("wire", listing(...before)))).toEqual(listing(...after));
});

test.each([PACKAGE_ROOT, `${PLUGIN_URL}/`, `${PLUGIN_URL}/dist/hosts/opencode/plugin.js`, "{env:HERE}"])(
  "%s is this installation already",
  async (spec) => expect(await ask("wire", listing(spec))).toEqual([]),
);

test.each([
  [{ "opencode.json": { plugin: ["a"] }, "opencode.jsonc": {} }, "opencode.json"],
  [{ "opencode.json": { plugin: [PLUGIN_URL] }, "opencode.jsonc": { plugin: [] } }, "opencode.jsonc"],
  [{ "config.json": { plugin: ["a"] }, "opencode.json": {} }, "config.json"],
  [{ "opencode.json": {}, "opencode.jsonc": {} }, "opencode.json"],
  [{}, "opencode.json"],
])("of %j, the list that counts is in %s", async (files, name) => {
  expect(Object.keys(results(await ask("wire", files)))).toEqual([name]);
});

test("removal clears every global file, and wakes no plugin that was overridden", async () => {
  const files = { ...listing("a", "anycursor"), "opencode.jsonc": { plugin: [PLUGIN_URL] } };
  expect(results(await ask("unwire", files))).toEqual({ ...listing("a"), "opencode.jsonc": { plugin: [] } });
});

test.each([
  ["ok", /loads this installation/, listing(PLUGIN_URL)],
  ["ok", /\.opencode\/opencode\.jsonc loads/, {}, { ".opencode/opencode.jsonc": { plugin: [PLUGIN_URL] } }],
  ["failed", /not among the plugins/, listing("a")],
  ["failed", /another copy of anycursor, .*old/, listing("./old")],
  ["failed", /has gone/, listing("file:///gone/anycursor")],
  ["failed", /opencode\.jsonc overrides/, { ...listing(PLUGIN_URL), "opencode.jsonc": { plugin: [] } }],
])("the wiring is %s: %s", async (status, detail, files, project = {}) => {
  expect(await ask("wiring", files, project)).toMatchObject({ status, detail: expect.stringMatching(detail) });
});

test.each([
  [/the plugin opencode-cursor-auth,/, listing(["opencode-cursor-auth@1.0.16", {}])],
  [/the plugin cursor-oauth-opencode,/, {}, listing("cursor-oauth-opencode")],
  [/another copy of anycursor/, {}, listing("anycursor")],
  [/plugins\/cursor\.ts may also claim/, { "plugins/cursor.ts": "" }],
  [/provider\.cursor for another package/, { "opencode.json": { provider: { cursor: { npm: "x" } } } }],
  [/"disabled_providers"/, { "opencode.json": { disabled_providers: ["cursor"] } }],
  [/"enabled_providers"/, { "opencode.json": { enabled_providers: ["openai"] } }],
  [/does not hold an object/, {}, { "opencode.json": [] }],
])("an obstacle is noticed: %s", async (detail, files, project = {}) => {
  expect(await ask("obstacles", files, project)).toMatchObject([
    { detail: expect.stringMatching(detail), remedy: expect.any(String) },
  ]);
});

test("plugins and settings that do not clash are no obstacle", async () => {
  const config = {
    plugin: [PLUGIN_URL, "@rama_nigg/open-cursor@latest", "opencode-cursor-rules", "precursor"],
    provider: { cursor: { options: { fast: true } } },
    enabled_providers: ["cursor"],
    disabled_providers: ["openai"],
  };
  expect(await ask("obstacles", { "opencode.json": config }, listing(PLUGIN_URL))).toEqual([]);
});
