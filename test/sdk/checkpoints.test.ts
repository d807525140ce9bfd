// Rewinds and forks through the real SDK: what the service is sent, and what it then finds in the agent's state.
import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { promptScript } from "../stand-in/prompt-script.ts";
import { chat, result, setUp, user } from "../support/bridge.ts";
import { startHost } from "../support/host-process.ts";
import { filesUnder, PNG } from "../support/world.ts";

let bridge, standIn, world, open, close;
let script = promptScript;
beforeAll(async () => {
  const finished = (cleanUp) => (close = cleanUp);
  ({ bridge, standIn, world, open } = await setUp({ standIn: { script: (run) => script(run) }, finished }));
});
afterAll(() => close());

const lastRun = () => standIn.requests.at(-1);
/** The prompt of the latest run, and the user's messages in the state that it started from. */
const sent = () => [lastRun().prompt, lastRun().history.flatMap(({ role, text }) => (role === "user" ? text : []))];
const latestFolder = () => world.agentFolders().find((path) => path.endsWith(lastRun().conversationId));
const storedText = () =>
  filesUnder(join(world.state, "conversations"))
    .map((path) => readFileSync(path, "latin1"))
    .join();

async function withScript(other, action) {
  script = other;
  try {
    return await action();
  } finally {
    script = promptScript;
  }
}

async function afterTurns(sessionId, words, on = bridge) {
  const talk = chat(on, { sessionId });
  for (const word of words) await talk.step(user(`TEXT ${word}`));
  return talk;
}

test("an undo rewinds the agent, and the undone branch can be taken up again after a restart", async () => {
  const talk = await afterTurns("undo", ["a1", "a2", "a3"]);
  const [agent, undone] = [lastRun().conversationId, talk.messages];
  talk.messages = undone.slice(0, 2);
  await talk.step(user("TEXT b2"));
  expect([sent(), lastRun().conversationId]).toEqual([["TEXT b2", ["TEXT a1"]], agent]);

  Object.assign(talk, { bridge: open(), messages: undone });
  await talk.step(user("TEXT a4"));
  expect(sent()).toEqual(["TEXT a4", ["TEXT a1", "TEXT a2", "TEXT a3"]]);
  expect(world.actions("undo")).toEqual(["start", "follow-up", "follow-up", "rewind", "rewind"]);
});

test("a fork shares nothing that came later, outlives its source, and can itself be rewound", async () => {
  const source = await afterTurns("source", ["shared-one", "shared-two", "only-in-source"]);
  const agent = lastRun().conversationId;
  const fork = Object.assign(chat(bridge, { sessionId: "fork" }), { messages: source.messages.slice(0, 4) });
  await fork.step(user("TEXT only-in-fork"));
  expect(sent()).toEqual(["TEXT only-in-fork", ["TEXT shared-one", "TEXT shared-two"]]);
  expect(lastRun().conversationId).not.toBe(agent);

  await bridge.forget("source");
  expect(storedText()).not.toContain("only-in-source");
  fork.messages = fork.messages.slice(0, 2);
  await fork.step(user("TEXT again"));
  expect([sent(), world.actions("fork")]).toEqual([
    ["TEXT again", ["TEXT shared-one"]],
    ["fork", "rewind"],
  ]);

  const indexed = filesUnder(join(world.state, "conversations.index")).length;
  await bridge.forget("fork");
  expect(storedText()).not.toMatch(/shared-|only-in-/);
  expect(filesUnder(join(world.state, "conversations.index"))).toHaveLength(indexed - 1);
});

test("another process forks an agent that is parked here, and the parked run goes on", async () => {
  const talk = await afterTurns("busy", ["c1"]);
  const other = Object.assign(chat(startHost(world), { sessionId: "busy" }), { messages: [...talk.messages] });
  const { calls } = await talk.step(user("CALL read {}"));
  await other.step(user("TEXT elsewhere"));
  expect(sent()).toEqual(["TEXT elsewhere", ["TEXT c1"]]);
  expect((await talk.step(result(calls[0], "real"))).text).toBe("[read returned: real]");
});

test("an abort before any output, and a reworded message, leave no trace of the first wording", async () => {
  const talk = await afterTurns("esc", ["d1"]);
  const abort = new AbortController();
  const keepsThePrompt = async (run) => {
    await run.checkpoint();
    abort.abort();
    await run.ended;
  };
  const messages = [...talk.messages, user("Wrong words")];
  await withScript(keepsThePrompt, () => bridge.complete({ ...talk.request, messages }, abort.signal));
  await talk.step(user("TEXT d2"));
  expect(sent()).toEqual(["TEXT d2", ["TEXT d1"]]);
});

test("replies that are all cut short leave the agent with one copy of the history", async () => {
  const talk = chat(bridge, { sessionId: undefined });
  talk.onEvent = (_, abort) => abort();
  const talksOn = async (run) => {
    await run.checkpoint();
    run.text("Half");
    await run.ended;
  };
  for (const word of ["first-cut", "second", "third"]) await withScript(talksOn, () => talk.step(user(word)));
  expect(sent().flat().join().split("first-cut")).toHaveLength(2);
});

test("a checkpoint whose file is lost costs a rebuild, not an error", async () => {
  const talk = await afterTurns("lost", ["e1", "e2"]);
  rmSync(join(latestFolder(), "checkpoints"), { recursive: true });
  talk.messages = talk.messages.slice(0, 2);
  expect((await talk.step(user("TEXT back"))).text).toBe("back");
  expect(sent()).toEqual([expect.stringContaining("e1"), []]);
});

test("if the service refuses a checkpoint, the user gets the answer, and the process tries no other", async () => {
  const talk = await afterTurns("refused", ["f1", "f2"], open());
  const refusesState = (run) => (run.history.length > 0 ? run.fail("failed_precondition", "Error") : promptScript(run));
  talk.messages = talk.messages.slice(0, 2);
  expect((await withScript(refusesState, () => talk.step(user("TEXT g2")))).text).toBe("g2");
  await talk.step(user("TEXT g3"));
  talk.messages = talk.messages.slice(0, 4);
  await talk.step(user("TEXT h3"));
  expect(world.actions("refused").slice(2)).toEqual(["rewind", "rebuild", "follow-up", "rebuild"]);
  expect(world.logText()).toContain("checkpoints are now off");
});

test("an image that the provider refuses is left out, and the conversation goes on", async () => {
  const talk = await afterTurns("image", ["i1"]);
  const details = { error: 36, title: "Image Too Large", detail: "Maximum dimension: 2000 pixels.", retryable: false };
  const refusesImages = async (run) => {
    const images = run.prompt === "Look" ? (await run.callTool("read")).images : run.images;
    return images.length > 0 ? run.fail("invalid_argument", "Error", details) : run.text("No picture");
  };
  const step = await withScript(refusesImages, async () => {
    const { calls } = await talk.step(user("Look"));
    return talk.step(result(calls[0], "A screenshot", { type: "image", mediaType: "image/png", data: PNG }));
  });
  expect([step.text, step.events[0].kind]).toEqual(["No picture", "warning"]);
  expect(sent()).toEqual([expect.stringMatching(/A screenshot.*image was left out/s), ["TEXT i1"]]);
  await talk.step(user("TEXT i3"));
  expect(lastRun().prompt).toBe("TEXT i3");
});

test("disk grows in step with the work, over tool steps and over turns, and any turn can be gone back to", async () => {
  const talk = await afterTurns("disk", ["j0"]);
  const folder = latestFolder();
  const size = () => filesUnder(folder).reduce((sum, path) => sum + statSync(path).size, 0);
  const works = async (run) => {
    for (let n = 0; n < 4; n++) await run.callTool("read");
    run.text(run.prompt);
  };
  const sizes = [size()];
  for (let turn = 1; turn <= 32; turn++) {
    await withScript(works, async () => {
      let step = await talk.step(user(`j${turn}`));
      while (step.calls.length > 0) step = await talk.step(result(step.calls[0], "ok"));
    });
    if (turn % 16 === 0) sizes.push(size());
  }
  expect((sizes[2] - sizes[1]) / (sizes[1] - sizes[0])).toBeLessThan(1.15);
  talk.messages = talk.messages.slice(0, 2 + 23 * 10);
  await talk.step(user("TEXT back"));
  expect(sent()).toEqual(["TEXT back", ["TEXT j0", ...Array.from({ length: 23 }, (_, n) => `j${n + 1}`)]]);
});

test("disk grows in step with the tool calls of one turn", async () => {
  const talk = await afterTurns("long", ["k0"]);
  const size = () => filesUnder(latestFolder()).reduce((sum, path) => sum + statSync(path).size, 0);
  const added = [];
  for (const count of [20, 80]) {
    const before = size();
    const works = async (run) => {
      for (let n = 0; n < count; n++) await run.callTool("read");
    };
    await withScript(works, async () => {
      let step = await talk.step(user(`k${count}`));
      while (step.calls.length > 0) step = await talk.step(result(step.calls[0], "ok"));
    });
    added.push((size() - before) / count);
  }
  expect(added[1] / added[0]).toBeLessThan(1.15);
});

test("the state before each message can still be read, also in a fork", async () => {
  const source = await afterTurns("states", ["l1", "l2", "l3", "l4"]);
  const fork = Object.assign(chat(bridge, { sessionId: "states-fork" }), { messages: source.messages.slice(0, 6) });
  const countsTurns = async (run) =>
    run.text((await run.readEarlierStates()).map((state) => (state ? (state.turns?.length ?? 0) : "lost")).join());
  const ask = async (talk) => (await withScript(countsTurns, () => talk.step(user("Go")))).text;
  expect([await ask(fork), await ask(source)]).toEqual(["0,1,2", "0,1,2,3"]);
});
