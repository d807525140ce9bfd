import { expect, test } from "vitest";
import { CLIENTS } from "./clients.ts";
import { useServer } from "./server.ts";

const server = useServer();

test("100 streams with one and the same opening call tools at once, and none is crossed", async () => {
  const COUNT = 100;
  const allOpen = Promise.withResolvers();
  let opened = 0;
  server.play(async (run) => {
    const path = `run-${++opened}`;
    run.text("Looking.");
    if (opened === COUNT) allOpen.resolve();
    await allOpen.promise;
    const results = await run.callTools(["read", "write"].map((name) => ({ name, args: { path } })));
    run.text(`${path} got ${results.map(({ text }) => text).join(" and ")}`);
  });
  const streaming = CLIENTS.filter(({ stream }) => stream);
  await Promise.all(
    Array.from({ length: COUNT }, async (_, index) => {
      const talk = streaming[index % streaming.length].talk(server.url);
      let reply = await talk.say("The same for all");
      const { path } = reply.calls[0].input;
      // On a busy machine, a batch's second call may open the next step.
      while (reply.calls.length > 0)
        reply = await talk.answer(reply.calls.map((call) => [call, `${call.name}-${index}`]));
      expect(reply.text).toBe(`${path} got read-${index} and write-${index}`);
    }),
  );
  expect(server.runs().map(({ outcome }) => outcome)).toEqual(Array(COUNT).fill("finished"));
});
