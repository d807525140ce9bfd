import { expect, test } from "vitest";
import { startOtherProvider } from "../support/other-provider.ts";
import { setUpPi } from "../support/pi.ts";
import { writeFiles } from "../support/world.ts";

test("the engine starts when a Cursor model is selected, not before, and serves the first prompt", async () => {
  const { rpc, world } = await setUpPi({ settings: { defaultProvider: "other", defaultModel: "m" } });
  writeFiles(world.home, { ".pi/agent/models.json": JSON.stringify((await startOtherProvider()).forPi) });
  const pi = rpc();
  expect([(await pi.say("Hello")).text, world.engines()]).toEqual(["Said by another", []]);

  await pi.send("set_model", { provider: "cursor", modelId: "composer-2.5" });
  await expect.poll(world.engines).toHaveLength(1);
  expect([(await pi.say("TEXT Hi")).text, world.engines().length]).toEqual(["Hi", 1]);
});
