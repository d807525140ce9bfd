import { expect, onTestFinished, test } from "vitest";
import { openBridge } from "../../dist/bridge.js";
import { fold } from "../../dist/contract/fold.js";
import { LazyBridge } from "../../dist/hosts/lazy-bridge.js";
import { worldForTest } from "../support/world.ts";

test("a bridge that fails to load fails that one step, and the next step loads it again", async () => {
  const world = await worldForTest();
  let loads = 0;
  class FailsOnce extends LazyBridge {
    async load() {
      if (++loads === 1) throw new Error("EMFILE: too many open files");
      return openBridge(this.settings, this.env);
    }
  }
  const bridge = new FailsOnce(world.env, undefined);
  onTestFinished(() => bridge.close());
  const request = { messages: [{ role: "user", content: [{ type: "text", text: "TEXT Loaded" }] }] };

  const events = await Array.fromAsync(bridge.step(request));
  expect(events).toMatchObject([{ type: "failed", error: { message: expect.stringContaining("EMFILE") } }]);
  for (let step = 0; step < 2; step++) {
    expect((await fold(bridge.step(request))).message.content).toEqual([{ type: "text", text: "Loaded" }]);
  }
  expect(loads).toBe(2);
});
