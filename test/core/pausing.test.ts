// A host that can show a card only between replies gets the turn in pieces, all from one run.
import { expect, test } from "vitest";
import { answers, assistant, calls, ends, fails, finishes, CURSOR_TOOLS, says, starts } from "./support/parts.ts";
import { transient, user } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { pass, Rig } from "./support/rig.ts";

const setUp = () => new Rig({ cursorTools: CURSOR_TOOLS, pauseAtCards: true });
const note = (words = "[a note]") => assistant(transient(words));
const shown = ({ events, outcome }) => [
  ...events.map((event) => event.delta ?? event.card?.state ?? event.type),
  outcome,
];

test("each finished card ends a step, and the next step reads on, also after an empty piece", async () => {
  const rig = setUp();
  const steps = [
    await rig.send([user("Go")], [says("One"), starts("a")], [ends("a"), ends("b", { state: "failed" })]),
    await rig.send([note()]),
    await rig.send([note()], answers("Two")),
  ];
  expect(steps.map(shown)).toEqual([
    ["One", "running", "done", "tool-calls"],
    ["failed", "tool-calls"],
    ["Two", "stop"],
  ]);
  expect([rig.runs.length, rig.run.told]).toEqual([1, []]);
  await rig.send([user("More")], answers());
  expect([rig.actions.at(-1), rig.run.prompt.text]).toEqual(["follow-up", "More"]);
});

test("a card does not cut a batch of calls short", async () => {
  const step = await setUp().send([user("Go")], [calls("a"), ends("b"), calls("c")]);
  expect(shown(step)).toEqual(["tool-call", "done", "tool-call", "tool-calls"]);
});

test("a run that finished during the pause is read to its end, not started again", async () => {
  const rig = setUp();
  await rig.send([user("Go")], [ends("a"), ...answers()]);
  expect([shown(await rig.send([note()])), rig.runs.length]).toEqual([["Done", "stop"], 1]);
});

test("a pause is forgotten once the run has gone on: if it then dies while parked, it is caught up", async () => {
  const rig = setUp();
  await rig.send([user("Go")], [ends("a")]);
  const step = await rig.send([note()], [calls("b"), fails("quota-spent")]);
  expect((await rig.send(step.results, answers())).outcome).toBe("stop");
});

test("a message typed during the pause goes into the run", async () => {
  const rig = setUp();
  await rig.send([user("Go")], [ends("a")]);
  await rig.send([note(), user("Also this")], answers());
  expect([rig.runs.length, rig.run.told]).toEqual([1, [{ steer: "Also this" }]]);
});

test("if the run has finished by then, the message follows its answer", async () => {
  const rig = setUp();
  await rig.send([user("Go")], [ends("a"), ...answers("One")]);
  const step = await rig.send([note(), user("Also this")], answers("Two"));
  expect([step.text, rig.runs[0].told, rig.run.prompt.text]).toEqual(["One\n\nTwo", [], "Also this"]);
});

test("a paused run that was released is caught up, with the notes on what it did", async () => {
  const rig = setUp();
  await rig.send([user("Go")], [says("One"), ends("a")]);
  await rig.core.release("session");
  await rig.send([note("[read a]"), user("Go on")], answers());
  expect([rig.agents, rig.runs[0].isCancelled]).toEqual([["agent-1", "agent-1"], true]);
  expect(readPrompt(rig.run.prompt)).toMatchObject({
    entries: [
      ["user", "Go"],
      ["assistant", "One"],
      ["note", "[read a]"],
    ],
    fresh: "Go on",
  });
});

test.each([
  ["read", "stop", [answers()]],
  ["edit", "work-interrupted", []],
])("a run that fails during the pause after %s ends the turn with %s", async (kind, outcome, scripts) => {
  const rig = setUp();
  await rig.send([user("Go")], [ends("a", { kind }), fails("engine-stopped")]);
  expect((await rig.send([note()], ...scripts)).outcome).toBe(outcome);
});

test("an abort at a card is an abort, not a pause", async () => {
  const rig = setUp();
  const controller = new AbortController();
  const events = rig.core.step({ ...rig.request, messages: [user("Go")] }, controller.signal);
  void events.next();
  await pass(0);
  await rig.play(starts("a"), ends("b"));
  await events.next();
  controller.abort();
  expect(await Array.fromAsync(events)).toMatchObject([
    { card: { subject: "a.txt", state: "failed" } },
    { reason: "aborted" },
  ]);
});

test("a finished turn's empty reply is not a pause", async () => {
  const rig = setUp();
  await rig.send([user("Go")], [ends("a"), finishes()]);
  await rig.send([note()]);
  await rig.send([user("More")], answers());
  expect(rig.actions).toEqual(["start", "continue", "follow-up"]);
});
