// The table of retries in docs/conversations.md, and what a failure tells the host and the log.
import { expect, test } from "vitest";
import { BridgeError } from "../../src/contract/errors.ts";
import { answers, assistant, calls, fails, names, says, thinks, user } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { pass, Rig } from "./support/rig.ts";

const failing = (code, times) => Array.from({ length: times }, () => [fails(code)]);

async function afterOneTurn() {
  const rig = new Rig();
  await rig.send([user("First")], answers());
  return rig;
}

// The attempts on a conversation's agent, then on new ones.
test.each([
  ["connection-lost", 3, 0],
  ["engine-stopped", 2, 0],
  ["key-rejected", 2, 0],
  ["service-failed", 2, 0],
  ["cli-stopped", 2, 0],
  ["request-rejected", 1, 0],
  ["agent-lost", 1, 1],
  ["rate-limited", 1, 0],
  ["quota-spent", 1, 0],
  ["stalled", 1, 0],
])("%s is tried %i times on the old agent and %i on a new one", async (code, old, fresh) => {
  const rig = await afterOneTurn();
  const step = await rig.send([user("Second")], ...failing(code, old + fresh));
  expect(step.outcome).toBe(code);
  expect(rig.agents.slice(1)).toEqual([...Array(old).fill("agent-1"), ...Array(fresh).fill("agent-2")]);
  // Only an agent known to be lost is given up. One that never said a word is not kept.
  expect([...rig.store.entries.keys()]).toEqual(code === "agent-lost" ? [] : ["agent-1"]);
});

test("a new agent that fails is replaced, not resumed", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], [fails("connection-lost")], answers());
  expect(rig.run).toMatchObject({ agent: { id: "agent-2", hasHistory: false }, prompt: { text: "Go" } });
  expect([...rig.store.entries.keys()]).toEqual(["agent-2"]);
});

test("the agent that replaces a lost one gets the whole history", async () => {
  const rig = await afterOneTurn();
  await rig.send([user("Second")], [fails("agent-lost")], answers());
  expect(readPrompt(rig.run.prompt)).toMatchObject({
    entries: [
      ["user", "First"],
      ["assistant", "Done"],
    ],
    fresh: "Second",
  });
});

test("a dead connection does not use up the retry of an expired sign-in", async () => {
  const rig = await afterOneTurn();
  const step = await rig.send([user("Second")], ...failing("connection-lost", 2), [fails("key-rejected")], answers());
  expect(step.outcome).toBe("stop");
});

test.each([
  ["connection-lost", [200, 800]],
  ["service-failed", [200]],
])("%s is retried after pauses of %j ms", async (code, pauses) => {
  const rig = new Rig();
  await rig.begin(user("Go"));
  for (const [n, pause] of pauses.entries()) {
    rig.run.emit(fails(code));
    await pass(pause - 1);
    expect(rig.runs.length).toBe(n + 1);
    await pass(1);
    expect(rig.runs.length).toBe(n + 2);
  }
});

test("an abort during the pause ends the step at once, with no retry", async () => {
  const rig = new Rig();
  const step = await rig.begin(user("Go"));
  rig.run.emit(fails("connection-lost"));
  await pass(100);
  step.controller.abort();
  await pass(0);
  expect([step.outcome, rig.runs.length]).toEqual(["aborted", 1]);
});

test.for([says("A"), thinks("A"), names("a")])("nothing is retried after a $type event was shown", async (event) => {
  const step = await new Rig().send([user("Go")], [event], [fails("connection-lost")]);
  expect(step.last.error).toMatchObject({ code: "connection-lost", retryable: true });
});

test("notices and empty text are not output, so a retry may follow them", async () => {
  const notices = [{ type: "compacted" }, { type: "warning", text: "Left out" }, says("")];
  const step = await new Rig().send([user("Go")], [...notices, fails("connection-lost")], answers());
  expect(step.events).toEqual([
    { type: "activity", kind: "compaction", text: expect.stringMatching(/summarised/) },
    { type: "activity", kind: "warning", text: "Left out" },
    says("Done"),
  ]);
});

test("after a call was handed out the step ends normally, and the next one catches up with the result", async () => {
  const rig = new Rig();
  const first = await rig.send([user("Go")], [calls("a"), fails("quota-spent")]);
  const second = await rig.send(first.results, answers());
  expect([first.outcome, second.outcome, rig.actions]).toEqual(["tool-calls", "stop", ["start", "catch-up"]]);
  expect(rig.run.prompt.text).toContain("output of a");
});

test("a rebuilt agent that has not finished a turn is not sent the history twice", async () => {
  const rig = new Rig();
  await rig.send([user("Go"), assistant("Gone"), user("Again")], [says("Half"), fails("stalled")]);
  await rig.send([], answers());
  await rig.send([user("More")], [says("Half"), fails("stalled")]);
  await rig.send([], answers());
  expect(rig.actions).toEqual(["rebuild", "rebuild", "follow-up", "catch-up"]);
});

test.for([new TypeError("boom"), "boom"])("whatever is thrown inside closes the step as a bug: %s", async (thrown) => {
  const start = () => {
    throw thrown;
  };
  const rig = new Rig({}, { start });
  const { error } = (await rig.send([user("Go")])).last;
  expect(error).toMatchObject({ name: "BridgeError", code: "bug", cause: thrown, retryable: false });
  expect(error.problem).toMatch(/fault: boom$/);
  expect(rig.logs).toContainEqual({ level: "error", message: error.message, cause: thrown });
  expect([...rig.store.entries.values()].filter(({ isHeld }) => isHeld)).toEqual([]);
});

test.for(["chat", "aside"])("the log of a failed %s names the step, and quotes text only at debug", async (purpose) => {
  const rig = new Rig({ purpose });
  await rig.send([user("private")], [{ type: "failed", error: new BridgeError("quota-spent", "about private") }]);
  const quoting = rig.logs.filter((line) => JSON.stringify(line).includes("private"));
  expect(quoting.map(({ level }) => level)).toEqual(["debug", "debug"]);
  expect(rig.logs.filter(({ level }) => level !== "debug")).toMatchObject([
    { level: "info", message: "step", session: "session", model: "m", reason: expect.stringMatching(/\w/) },
    { level: "warn", session: "session", code: "quota-spent" },
  ]);
});

test("a run that fails after taking its results keeps its agent, whether we retry or the host does", async () => {
  const rig = await afterOneTurn();
  const first = await rig.send([user("Second")], [calls("a")]);
  const second = await rig.send(first.results, [fails("connection-lost")], [calls("b")]);
  await rig.send(second.results, [fails("rate-limited")]);
  await rig.send([], answers());
  expect(rig.actions.slice(2)).toEqual(["continue", "catch-up", "continue", "catch-up"]);
  expect([...new Set(rig.agents)]).toEqual(["agent-1"]);
});
