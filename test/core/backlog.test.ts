// Cursor cannot be slowed down, so what a host leaves unread has a limit.
import { expect, test } from "vitest";
import { answers, calls, ends, says, thinks, user } from "./support/parts.ts";
import { Rig } from "./support/rig.ts";

const MEGABYTE = "x".repeat(1e6);

test.each([
  ["text", says(MEGABYTE), 31, 3],
  ["cards", ends("b", { output: MEGABYTE }), 31, 3],
  ["tiny deltas", thinks("x"), 390_000, 10_000],
])("a run is stopped once 32 MB of %s is unread", async (_name, event, fitting, more) => {
  const rig = new Rig();
  await rig.send([user("Go")], [calls("a")]);
  for (let n = 0; n < fitting; n++) rig.run.emit(event);
  expect(rig.run.isCancelled).toBe(false);
  for (let n = 0; n < more; n++) rig.run.emit(event);
  expect(rig.run.isCancelled).toBe(true);
});

test("the step then fails after what it had, and says why", async () => {
  const step = await new Rig().send([user("Go")], Array(34).fill(thinks(MEGABYTE)));
  expect(step.last.error).toMatchObject({
    code: "connection-lost",
    problem: expect.stringMatching(/32 MB/),
    remedy: expect.stringMatching(/read the reply/),
  });
});

test("what has been read does not count", async () => {
  const burst = Array(20).fill(thinks(MEGABYTE));
  expect((await new Rig().send([user("Go")], burst, burst, answers())).outcome).toBe("stop");
});
