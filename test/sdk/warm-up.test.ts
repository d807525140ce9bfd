import { expect, test } from "vitest";
import { chat, setUp, user } from "../support/bridge.ts";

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

test("on the CLI backend there is nothing to warm up", async () => {
  const { bridge, world } = await setUp({ settings: { backend: "cli" } });
  bridge.warmUp();
  expect(world.engines()).toEqual([]);
});
