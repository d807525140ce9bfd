import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SHIPPED_CATALOG } from "../../src/models/catalog.ts";
import { listModels } from "../../src/models/select.ts";
import { isTitle, useOpenCode } from "../support/opencode.ts";
import { filesUnder, NEW_MODEL } from "../support/world.ts";

const shared = useOpenCode(() => ({ env: { CURSOR_API_KEY: undefined } }));
let folder;

const call = (method, path, body) => shared.opencode.call(method, path, folder, body);
const reload = () => call("POST", "/instance/dispose");
const picker = async () => (await call("GET", "/config/providers")).providers.find(({ id }) => id === "cursor").models;
const cacheFiles = () => filesUnder(join(shared.world.state, "catalogs")).filter((path) => path.endsWith(".json"));

// This one signs in for the tests that follow.
test("the browser login is a method of OpenCode's sign-in, and only OpenCode stores its key", async () => {
  ({ folder } = shared.world.project());
  const method = (await call("GET", "/provider/auth")).cursor.findIndex(({ type }) => type === "oauth");
  const { url } = await call("POST", "/provider/cursor/oauth/authorize", { method });
  await fetch(url);
  await call("POST", "/provider/cursor/oauth/callback", { method });
  await reload();
  expect((await (await shared.opencode.session(folder)).say("TEXT In")).text).toBe("In");
  expect(shared.standIn.requests[0].apiKey).toMatch(/^minted-key-/);
  expect(filesUnder(join(shared.world.home, ".cursor"))).toEqual([]);
});

test("each model's variants are its levels, cheapest first, and its price is shown", async () => {
  const models = await picker();
  for (const { id, levels } of listModels(SHIPPED_CATALOG))
    expect(Object.keys(models[id].variants ?? {}), id).toEqual(levels);
  expect(models["claude-opus-5"].cost).toMatchObject({ input: 5, output: 25, cache: { read: 0.5, write: 6.25 } });
});

test("a variant sets the level, no variant leaves Cursor's default, and the title takes the cheapest", async () => {
  const session = await shared.opencode.session(folder, {});
  await session.say("One", { model: "gpt-5.5", variant: "xhigh" });
  await session.say("Two", { model: "gpt-5.5" });
  const runs = [await shared.standIn.waitForRun(isTitle), ...shared.standIn.requests.filter((run) => !isTitle(run))];
  expect(runs.map(({ model }) => model.params.find(({ id }) => id === "reasoning").value)).toEqual([
    "none",
    "extra-high",
    "medium",
  ]);
});

test("a turn's cost is that of all its model calls", async () => {
  const session = await shared.opencode.session(folder);
  shared.standIn.script = async (run) => {
    for (const input of [100_000, 120_000]) {
      run.usage({ input, output: 0 });
      await run.callTool("glob", { pattern: "*" });
    }
    run.usage({ input: 140_000, output: 8000 });
    run.text("Done");
  };
  expect((await session.say("Go")).tokens.input).toBe(140_000);
  expect((await session.messages()).reduce((sum, { info }) => sum + (info.cost ?? 0), 0)).toBeCloseTo(0.18 + 0.02, 6);
});

test("a start never waits for the catalog, and a new model appears after the background refresh", async () => {
  await expect.poll(cacheFiles).toHaveLength(1);
  const [file] = cacheFiles();
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), fetchedAt: 1 }));
  shared.standIn.models = [...shared.standIn.models, NEW_MODEL];
  let asked = false;
  shared.standIn.hang = (path) => path === "/v1/models" && (asked = true);
  await reload();
  expect(Object.keys(await picker())).not.toContain("nova-1");
  await expect.poll(() => asked).toBe(true);

  shared.standIn.hang = () => false;
  await reload();
  await picker();
  await expect.poll(() => readFileSync(file, "utf8")).toContain("nova-1");
  await reload();
  expect((await picker())["nova-1"].limit.context).toBe(200_000);
  expect((await (await shared.opencode.session(folder)).say("TEXT New", { model: "nova-1" })).text).toBe("New");
});
