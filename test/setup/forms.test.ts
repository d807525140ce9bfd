import { mkdtempSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openCode } from "../../src/integrations/opencode.ts";
import { PluginList } from "../../src/setup/plugin-list.ts";
import { runOpenCode, serveOpenCode } from "../support/opencode.ts";
import { PACKAGE_ROOT, PLUGIN_URL } from "../support/opencode-home.ts";
import { writeFiles } from "../support/world.ts";
import { BLANK_FORMS, edited, FORMS, original } from "./forms.ts";
import { homeWith } from "./support.ts";

const ALL = Object.entries({ ...FORMS, ...BLANK_FORMS });
const plan = (home, action) =>
  new PluginList(openCode, { env: home.env, cwd: home.root, installation: PACKAGE_ROOT })[action]();

test.each(ALL)("%s: only the entry is added, and only once", async (_, form) => {
  const home = await homeWith({ "opencode.jsonc": original(form) });
  expect(plan(home, "install")).toMatchObject([
    { after: { path: home.path("opencode.jsonc"), text: edited(form, PLUGIN_URL) } },
  ]);
  writeFiles(home.folder, { "opencode.jsonc": edited(form, PLUGIN_URL) });
  expect(plan(home, "install")).toEqual([]);
});

test.each(Object.entries(FORMS))("%s: removal gives back every byte", async (_, form) => {
  const home = await homeWith({ "opencode.json": edited(form, PLUGIN_URL) });
  expect(plan(home, "uninstall")).toMatchObject([{ after: { text: original(form) } }]);
});

test.each(Object.entries(BLANK_FORMS))("%s: removal leaves an empty object", async (_, form) => {
  const home = await homeWith({ "opencode.json": edited(form, PLUGIN_URL) });
  expect(plan(home, "uninstall")[0].after.text).toMatch(/^(\/\/ Nothing yet\n)?\{\s*\}\n$/);
});

test("the real OpenCode lists Cursor's models with each edited config, and not after --remove", async () => {
  const plugin = "export default async () => ({});";
  const home = await homeWith({ "a.js": plugin, "b.js": plugin });
  // OpenCode reads its global folder once per process, but a folder given like this once per project.
  const env = { OPENCODE_CONFIG_DIR: home.folder, XDG_CONFIG_HOME: join(home.root, "unused"), UPDATES: "false" };
  const opencode = await serveOpenCode(home, { env });
  onTestFinished(() => opencode.stop());

  async function providersAfter(...flags) {
    expect(await home.run(["setup", "--yes", ...flags])).toMatchObject({ code: 0 });
    const { providers } = await opencode.call("GET", "/config/providers", mkdtempSync(join(home.root, "project-")));
    return providers.map(({ id }) => id);
  }
  for (const [name, form] of ALL) {
    writeFiles(home.folder, { "opencode.json": original(form) });
    expect(await providersAfter(), name).toContain("cursor");
  }
  expect(await providersAfter("--remove")).not.toContain("cursor");
});

test("the real OpenCode starts with a linked config whose list overrides another file's", async () => {
  const home = await homeWith({ "mine.jsonc": '\uFEFF{\r\n\t"plugin": [], // none\r\n}' });
  symlinkSync("mine.jsonc", home.path("opencode.jsonc"));
  // This writes an opencode.json that lists the plugin.
  const models = async () => (await runOpenCode(home, ["models"])).stdout;
  expect(await models()).not.toContain("cursor/");
  await home.run(["setup", "--yes"]);
  expect(await models()).toContain("cursor/composer-2.5");
});
