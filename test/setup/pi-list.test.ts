import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { pi } from "../../src/integrations/pi.ts";
import { PluginList } from "../../src/setup/plugin-list.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { setUpPi } from "../support/pi.ts";
import { writeFiles } from "../support/world.ts";

const list = (context) => new PluginList(pi, context);

async function open(settings) {
  const setUp = await setUpPi({ installed: false, settings });
  const { env, home } = setUp.world;
  const cwd = setUp.project.folder;
  return {
    ...setUp,
    agent: join(home, ".pi/agent"),
    context: { env, cwd, installation: PACKAGE_ROOT },
  };
}

test("the entry that `pi install` writes needs no setup", async () => {
  const { run, context } = await open();
  await run(["install", PACKAGE_ROOT]);
  expect([list(context).check().status, list(context).install()]).toEqual(["ok", []]);
});

test.each([
  ["npm:anycursor@0.1.0", "npm/node_modules/anycursor"],
  ["git:example.test/owner/fork@v1", "git/example.test/owner/fork"],
  ["https://user:secret@example.test:8443/owner/anycursor.git", "git/example.test/owner/anycursor"],
  ["git:git@example.test:owner/anycursor", "git/example.test/owner/anycursor"],
  ["~/linked", "../../linked"],
])("%s counts as this installation if that is where pi keeps it", async (source, place) => {
  const { agent, context } = await open({ packages: [{ source }] });
  expect(list(context).check().status).toBe("failed");
  mkdirSync(dirname(join(agent, place)), { recursive: true });
  symlinkSync(PACKAGE_ROOT, join(agent, place));
  expect([list(context).check().status, list(context).install()]).toEqual(["ok", []]);
});

test.each([
  ["/gone/anycursor", "has gone"],
  [{ source: PACKAGE_ROOT, extensions: [] }, "switched off"],
  [{ source: PACKAGE_ROOT, extensions: ["-dist/hosts/pi/extension.js"] }, "switched off"],
])("setup replaces %j, and only warns of another Cursor package", async (entry, detail) => {
  const { context } = await open({ packages: [entry, "npm:pi-cursor-sdk@0.5.3", null] });
  expect(list(context).check()).toMatchObject({ status: "failed", detail: expect.stringContaining(detail) });
  expect(list(context).install()[0].after.values.packages).toEqual([PACKAGE_ROOT, "npm:pi-cursor-sdk@0.5.3", null]);
  expect(list(context).obstacles()).toMatchObject([{ detail: expect.stringContaining("the package pi-cursor-sdk,") }]);
});

test("settings that pi cannot read are refused, and PI_CODING_AGENT_DIR is obeyed", async () => {
  const { agent, context, world } = await open();
  writeFiles(agent, { "settings.json": "{ /* mine */ }" });
  expect(() => list(context).install()).toThrow("pi cannot read this file");
  const [{ after }] = list({ ...context, env: { ...world.env, PI_CODING_AGENT_DIR: "~/other" } }).install();
  expect([after.path, JSON.parse(after.text)]).toEqual([
    join(world.home, "other/settings.json"),
    { packages: [PACKAGE_ROOT] },
  ]);
});
