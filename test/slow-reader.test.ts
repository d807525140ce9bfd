// Cursor cannot be slowed down, so what a reader leaves unread must have a limit.
import { expect, test } from "vitest";
import { eventsIn, launchForTest, ROUTES } from "./http/server.ts";
import { chat, setUp, user } from "./support/bridge.ts";
import { worldForTest } from "./support/world.ts";

const MEGABYTE = "x".repeat(1e6);
const UNREAD = /over 32 MB of the reply had not been read/;

/** It waits for an answer from the client after each megabyte, so the stand-in never runs far ahead. */
const writing = (megabytes) => async (run) => {
  for (let sent = 0; sent < megabytes; sent++) {
    run.update({ text: { text: MEGABYTE } });
    await run.native("context");
  }
};

test("a host that stops reading costs 32 MB at most, gets a failure, and can go on", async () => {
  const { bridge, standIn } = await setUp({ standIn: { script: writing(100) } });
  const talk = chat(bridge);
  talk.onEvent = () => standIn.requests[0].ended;
  const { error, text } = await talk.step(user("Write"));
  expect([error.code, error.message]).toEqual(["connection-lost", expect.stringMatching(UNREAD)]);
  // One was read, 32 filled the backlog, and one more showed that it was full.
  expect([text.length / MEGABYTE.length, standIn.requests[0].outcome]).toEqual([34, "client-closed"]);

  standIn.script = (run) => run.text("Short");
  expect((await talk.step(user("Less"))).text).toBe("Short");
});

test("a host that keeps reading gets a reply of any length", async () => {
  const { bridge } = await setUp({ standIn: { script: writing(40) } });
  const { reason, text } = await chat(bridge).step(user("Write"));
  expect([reason, text.length / MEGABYTE.length]).toEqual(["stop", 40]);
});

test("the HTTP server does not buffer for a client that stops reading", async () => {
  const world = await worldForTest({ script: writing(100) });
  const server = await launchForTest(world);
  const path = "/v1/chat/completions";
  const response = await server.post(path, ROUTES[path]("Write", { stream: true }));
  const [run] = world.standIn.requests;
  await run.ended;
  expect(run.outcome).toBe("client-closed");
  expect(eventsIn(await response.text()).at(-1).error.message).toMatch(UNREAD);
});
