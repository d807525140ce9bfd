// No failure is multiplied, no history is sent again without evidence, and nothing is left hanging.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { BridgeError } from "../../src/contract/errors.ts";
import { answers, calls, ends, fails, image, CURSOR_TOOLS, result, says, user, uses } from "./support/parts.ts";
import { pass, REWINDING, Rig } from "./support/rig.ts";

const refuses = (suspect) => [{ type: "failed", error: new BridgeError("request-rejected", "No", { suspect }) }];
const resends = ({ runs }) => runs.slice(1).filter(({ prompt }) => prompt.text.includes("First")).length;

async function afterOneTurn(request, backend = REWINDING) {
  const rig = new Rig(request, backend);
  await rig.send([user("First")], answers());
  return rig;
}

/** Sends the history as it stands, and fails every run that this starts. */
async function failingStep(rig, code) {
  let failed = rig.runs.length;
  const step = await rig.begin();
  while (!step.outcome) {
    if (rig.runs.length > failed) rig.runs[failed++].emit(fails(code));
    await pass(100);
  }
  return step.outcome;
}

test.for(["service-failed", "connection-lost", "rate-limited", "quota-spent", "cli-stopped"])(
  "thirty attempts in 46 s of %s make at most 8 runs and no resend, and the request works again within 15 s",
  async (code) => {
    const rig = await afterOneTurn();
    rig.messages = [...rig.messages, user("Second")];
    for (let attempt = 0; attempt < 30; attempt++) {
      expect(await failingStep(rig, code)).toBe(code);
      await pass(1500);
    }
    expect(rig.runs.length - 1).toBeLessThanOrEqual(8);
    expect(resends(rig)).toBe(0);
    await pass(15_000);
    expect((await rig.send([], answers())).outcome).toBe("stop");
  },
);

test("a title is answered from memory too, and other requests are not held back", async () => {
  const rig = new Rig({ purpose: "aside" });
  rig.messages = [user("Title?")];
  await failingStep(rig, "service-failed");
  expect([await failingStep(rig, "service-failed"), rig.runs.length]).toEqual(["service-failed", 2]);
  expect((await rig.send([user("Another")], answers())).outcome).toBe("stop");
});

test("a user who has signed in goes on at once, however often that was missing", async () => {
  const rig = new Rig();
  rig.messages = [user("Go")];
  for (let attempt = 0; attempt < 5; attempt++) await failingStep(rig, "not-signed-in");
  expect((await rig.send([], answers())).outcome).toBe("stop");
});

test("a refusal with a title is final, also on the first send from a checkpoint", async () => {
  const rig = await afterOneTurn();
  await rig.send([user("Second")], refuses());
  rig.messages = rig.messages.slice(0, 2);
  await rig.send([user("Other")], refuses());
  expect([rig.actions, rig.runs.length]).toEqual([["start", "follow-up", "rewind"], 3]);
});

test.each([
  ["is refused too, nothing is sent again", [refuses("agent-state")], "request-rejected", ["agent-1"]],
  ["works, the agent is replaced", [[says("Hi")], answers()], "stop", ["agent-2"]],
])("after a bare refusal, if the message alone %s", async (_name, scripts, outcome, agents) => {
  const rig = await afterOneTurn();
  const step = await rig.send([user("Second")], refuses("agent-state"), ...scripts);
  expect(rig.runs[2]).toMatchObject({ agent: undefined, prompt: { text: "Second" }, isCancelled: true });
  expect([step.outcome, [...rig.store.entries.keys()], step.text.includes("Hi")]).toEqual([outcome, agents, false]);
});

test.each([
  ["fails again is replaced", [[fails("service-failed")], answers()], "rebuild"],
  ["then works is kept, since the outage has ended", [answers()], "catch-up"],
])("an agent that fails on the host's second try while a new one works, and %s", async (_name, scripts, action) => {
  const rig = await afterOneTurn();
  await rig.send([user("Second")], [fails("service-failed")], [fails("service-failed")]);
  await rig.send([], [fails("service-failed")], [says("Hi")], ...scripts);
  expect(rig.actions.at(-1)).toBe(action);
});

test.each([
  ["works", answers(), "rebuild"],
  ["fails too", refuses("agent-state"), "rewind"],
])("checkpoints are given up after a refused one only if the rebuild %s", async (_name, script, later) => {
  const rig = await afterOneTurn();
  await rig.send([user("Second")], answers());
  for (const [words, scripts] of Object.entries({ Other: [refuses("agent-state"), script], Third: [answers()] })) {
    rig.messages = rig.messages.slice(0, 2);
    await rig.send([user(words)], ...scripts);
  }
  expect(rig.actions.slice(2)).toEqual(["rewind", "rebuild", later]);
  // They are still kept, since the next process may want them.
  expect(rig.run.agent.checkpointAfter).toBeDefined();
});

test.each([
  ["in this turn", REWINDING, [], "catch-up"],
  ["in an earlier turn", REWINDING, [refuses("image")], "rebuild"],
  ["on a backend without checkpoints", {}, [], "rebuild"],
])("an image that is refused %s is left out, with a warning", async (_name, backend, scripts, action) => {
  const rig = await afterOneTurn({}, backend);
  const step = await rig.send([user("See", image("A"))], refuses("image"), ...scripts, answers());
  expect([rig.actions.at(-1), step.events[0].kind, step.text]).toEqual([action, "warning", "Done"]);
  expect(rig.run.prompt).toEqual({ text: expect.stringMatching(/See\n\n\[An image was left out/), images: [] });
});

test("an image that is refused even when all are left out ends the step", async () => {
  const step = await new Rig({}, REWINDING).send([user(image("A"))], refuses("image"), refuses("image"));
  expect(step.outcome).toBe("request-rejected");
  expect((await (await afterOneTurn()).send([user("No image")], refuses("image"))).outcome).toBe("request-rejected");
});

test("a spent budget refuses the next model call, and leaves the parked run to go on later", async () => {
  let warnings = [];
  const admit = () => {
    if (!warnings) throw new BridgeError("budget-spent");
    return warnings;
  };
  const rig = new Rig({ cursorTools: CURSOR_TOOLS }, { admit });
  const { results } = await rig.send([user("Go")], [ends("a", { kind: "shell" }), calls("b")]);
  warnings = undefined;
  expect([(await rig.send(results)).outcome, rig.run.told, rig.run.isCancelled]).toEqual(["budget-spent", [], false]);
  warnings = ["Nearly spent"];
  const step = await rig.send([], [fails("budget-spent")]);
  expect([step.events[0].text, step.outcome, rig.actions]).toEqual([
    "Nearly spent",
    "budget-spent",
    ["start", "continue"],
  ]);
});

test("a failure after Cursor's shell ran is retried by nobody, also once the parked run was released", async () => {
  const rig = new Rig({ cursorTools: CURSOR_TOOLS });
  const { results } = await rig.send([user("Go")], [calls("a")]);
  rig.run.emit(ends("b", { kind: "shell" }));
  await rig.core.release("session");
  expect((await rig.send(results, [fails("connection-lost")])).outcome).toBe("work-interrupted");
  expect((await rig.send([], [fails("connection-lost")])).outcome).toBe("work-interrupted");
  expect((await rig.send([user("Go on")], [fails("connection-lost")], answers())).outcome).toBe("stop");
});

const elsewhere = { type: "call-elsewhere" };
const times = (count, ...events) => Array(count).fill(events).flat();

test.each([
  ["8 model calls", {}, times(8, says("Hm"), elsewhere, uses(1))],
  ["40 calls, where model calls are not reported", {}, times(40, elsewhere)],
  [
    "8 model calls with Cursor's own tools",
    { cursorTools: CURSOR_TOOLS },
    times(8, ends("a", { kind: "mcp", state: "failed" }), uses(1)),
  ],
  ["8 bad requests for a page", {}, times(8, calls("a", "anycursor_read_more"), uses(1))],
])("a model that keeps calling a tool that does not exist is stopped after %s", async (_name, request, events) => {
  const rig = new Rig(request);
  const step = await rig.begin(user("Go"));
  for (const event of events) await rig.play(event);
  expect([step.last.error.message, rig.run.isCancelled]).toEqual([expect.stringMatching(/reached no tool/), true]);
});

test("calls that Cursor answers itself are no trouble while real ones come between them", async () => {
  const rig = new Rig();
  const lookUps = [...times(20, elsewhere), ...times(7, elsewhere, uses(1))];
  const { results } = await rig.send([user("Go")], [...lookUps, calls("a")]);
  expect((await rig.send(results, [...lookUps, ...answers()])).outcome).toBe("stop");
});

test.each([
  ["hangs", () => new Promise(() => {}), "fork"],
  ["rejects", () => Promise.reject(new Error("No")), "rebuild"],
])("later steps work if cancelling a run %s", async (_name, cancel, action) => {
  const rig = await afterOneTurn();
  const step = await rig.begin(user("Second"));
  rig.run.cancel = cancel;
  step.controller.abort();
  const next = await rig.begin(user("Third"));
  await pass(10_000);
  await rig.play(...answers());
  expect([next.outcome, rig.actions.at(-1), rig.run.agent.id]).toEqual(["stop", action, "agent-2"]);
  await rig.core.close();
});

test("a catch-up goes on if its parked run cannot be stopped", async () => {
  const rig = await afterOneTurn();
  const [call] = (await rig.send([user("Second")], [calls("a")])).calls;
  rig.run.cancel = () => new Promise(() => {});
  const step = await rig.begin(result(call.id), user(image("A")));
  await pass(10_000);
  await rig.play(...answers());
  expect([step.outcome, rig.run.agent.id]).toEqual(["stop", "agent-2"]);
});

test("a step that was aborted and not read to its end keeps no history in memory", async () => {
  setFlagsFromString("--expose-gc");
  const rig = new Rig();
  const controller = new AbortController();
  async function abandon() {
    const messages = [user("Go")];
    const events = rig.core.step({ ...rig.request, messages }, controller.signal);
    void events.next();
    await pass(0);
    await rig.play(says("Half"));
    controller.abort();
    return new WeakRef(messages);
  }
  const history = await abandon();
  await pass(0);
  runInNewContext("gc")();
  expect([history.deref(), rig.run.isCancelled]).toEqual([undefined, true]);
});

test("an abort while the message is tried on a throw-away agent is an abort, and sends nothing again", async () => {
  const rig = await afterOneTurn();
  const step = await rig.begin(user("Second"));
  await rig.play(...refuses("agent-state"));
  step.controller.abort();
  await pass(0);
  expect([step.outcome, rig.runs.length, rig.run.isCancelled]).toEqual(["aborted", 3, true]);
});
