import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chat, setUp, user } from "../support/bridge.ts";
import { filesUnder, writeFiles } from "../support/world.ts";

const settingsFetched = (standIn) => standIn.calls.filter(({ path }) => path.endsWith("/GetServerConfig")).length;

test("warming up starts the engine and builds the executor that the steps then use", async () => {
  const { bridge, world, standIn } = await setUp();
  bridge.warmUp();
  bridge.warmUp();
  await expect.poll(() => settingsFetched(standIn)).toBe(1);
  expect(standIn.requests).toEqual([]);

  const talk = chat(bridge);
  for (const word of ["One", "Two"]) expect((await talk.step(user(`TEXT ${word}`))).text).toBe(word);
  expect([world.engines().length, settingsFetched(standIn)]).toEqual([1, 1]);
});

test("a warm-up that Cursor refused leaves no trace in the first step", async () => {
  let isAccepted = false;
  const { bridge, standIn } = await setUp({ standIn: { acceptKey: () => isAccepted } });
  bridge.warmUp();
  await expect.poll(() => standIn.calls.length).toBeGreaterThan(0);
  isAccepted = true;
  expect((await chat(bridge).step(user("TEXT Fine"))).text).toBe("Fine");
});

test("a first step builds the executor while the model is still being checked", async () => {
  const { bridge, standIn } = await setUp({ standIn: { hang: (path) => path === "/v1/models" } });
  void chat(bridge).step(user("Hi"));
  await expect.poll(() => settingsFetched(standIn)).toBe(1);
  expect(standIn.requests).toEqual([]);
});

test("the engine keeps compiled code in a private folder, and works where it cannot", async () => {
  const { open, world } = await setUp({ env: { NODE_COMPILE_CACHE: undefined } });
  writeFiles(world.root, { "not-a-folder": "" });
  for (const name of ["cache", "not-a-folder"]) {
    const bridge = open({ env: { XDG_CACHE_HOME: join(world.root, name) } });
    expect((await chat(bridge, { purpose: "aside" }).step(user("TEXT Fine"))).text).toBe("Fine");
    await bridge.close();
  }
  const folder = join(world.root, "cache/anycursor/compiled");
  expect(filesUnder(folder).length).toBeGreaterThan(0);
  if (process.platform !== "win32") expect(statSync(folder).mode & 0o777).toBe(0o700);
});

test("on the CLI backend there is nothing to warm up", async () => {
  const { bridge, world } = await setUp({ settings: { backend: "cli" } });
  bridge.warmUp();
  expect(world.engines()).toEqual([]);
});
