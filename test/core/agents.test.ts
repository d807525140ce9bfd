// Which agent serves a step, and when runs and agents are given up.
import { expect, test, vi } from "vitest";
import { answers, assistant, calls, says, user } from "./support/parts.ts";
import { pass, Rig } from "./support/rig.ts";

const HOUR_MS = 3_600_000;
const kept = (rig) => [...rig.store.entries].map(([id, { isHeld }]) => (isHeld ? `${id} held` : id));
const callsAtOnce = [{ type: "calls-listed", count: 1 }, calls("a")];

test("a parked run is released after an hour, which is logged and costs a catch-up", async () => {
  const rig = new Rig();
  const { results } = await rig.send([user("Go")], callsAtOnce);
  await pass(HOUR_MS - 3000);
  expect(rig.run.isCancelled).toBe(false);
  await pass(1000);
  expect([rig.run.isCancelled, kept(rig)]).toEqual([true, ["agent-1"]]);
  expect(rig.logs.at(-1)).toMatchObject({ level: "info", agent: "agent-1", reason: expect.stringMatching(/hour/) });
  await rig.send(results, answers());
  expect(rig.actions).toEqual(["start", "catch-up"]);
});

test("the hour starts anew at each step", async () => {
  const rig = new Rig();
  const { results } = await rig.send([user("Go")], [calls("a")]);
  await pass(HOUR_MS / 2);
  await rig.send(results, [calls("b")]);
  await pass(HOUR_MS - 3000);
  expect(rig.run.isCancelled).toBe(false);
});

test("releasing or forgetting a session leaves the others alone", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], [calls("a")]);
  await Promise.all([rig.core.release("other"), rig.core.forget("other")]);
  expect(kept(rig)).toEqual(["agent-1 held"]);
  await rig.core.forget("session");
  expect([kept(rig), rig.run.isCancelled]).toEqual([[], true]);
});

test.for([answers(), [calls("a")]])(
  "a session forgotten in mid-step gets its reply, then its agent is deleted (%#)",
  async (script) => {
    const rig = new Rig();
    const step = await rig.begin(user("Go"));
    await rig.core.forget("session");
    await rig.play(...script);
    expect([step.events.length, step.last.type, kept(rig)]).toEqual([1, "end", []]);
  },
);

test("a session's old agent is deleted as soon as its new one has replied", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], answers());
  rig.messages = [];
  const step = await rig.begin(user("Edited"));
  expect(kept(rig)).toEqual(["agent-1", "agent-2 held"]);
  await rig.play(calls("a"));
  expect([step.outcome, kept(rig)]).toEqual(["tool-calls", ["agent-2 held"]]);
});

test("of the agents that could serve a history, the one that needs the least does", async () => {
  const rig = new Rig({ sessionId: undefined });
  const turns = [user("Go"), assistant("Done"), user("Two"), assistant("Done"), user("Three"), assistant("Done")];
  for (const length of [5, 1, 3]) {
    // Hidden, so that each history gets an agent of its own.
    for (const method of ["list", "search"]) vi.spyOn(rig.store, method).mockReturnValueOnce([]);
    rig.messages = [];
    await rig.send(turns.slice(0, length), answers());
  }
  rig.messages = [];
  await rig.send([...turns.slice(0, 4), user("Fork"), assistant("Other"), user("More")], answers());
  rig.messages = [];
  await rig.send([...turns, user("More")], answers());
  expect(rig.agents.slice(3)).toEqual(["agent-3", "agent-1"]);
});

test.each([
  ["claimed", (entry) => (entry.isHeld = true), ["agent-1 held", "agent-2 held"]],
  ["moved on", (entry) => (entry.json = entry.json.replace('"seen":1', '"seen":3')), ["agent-1", "agent-2 held"]],
])("an agent that another process %s after we looked is not used", async (_name, interfere, agents) => {
  const rig = new Rig();
  await rig.send([user("Go")], answers());
  const { list } = rig.store;
  rig.store.list = (key) => {
    const seen = list(key);
    interfere(rig.store.entries.get("agent-1"));
    return seen;
  };
  await rig.begin(user("More"));
  expect([rig.actions, kept(rig)]).toEqual([["start", "rebuild"], agents]);
});

test("a step waits for the cancelled run of its agent, rather than rebuild", async () => {
  const rig = new Rig();
  const first = await rig.begin(user("Go"));
  rig.run.cancel = () => new Promise((resolve) => setTimeout(resolve, 500));
  first.controller.abort();
  await rig.begin(user("More"));
  expect(rig.runs.length).toBe(1);
  await pass(500);
  expect(rig.agents).toEqual(["agent-1", "agent-1"]);
});

test.for(["chat", "aside", "summary"])("a %s that was aborted beforehand costs nothing", async (purpose) => {
  const rig = new Rig({ purpose });
  const events = await Array.fromAsync(rig.core.step({ ...rig.request, messages: [user("Go")] }, AbortSignal.abort()));
  expect([events, rig.runs, rig.logs]).toEqual([[{ type: "end", reason: "aborted" }], [], []]);
});

test.each([
  [says("Half"), "closed"],
  [calls("a"), "tool-calls"],
])("closing stops a step under way, which fails unless it made a call (%#)", async (event, outcome) => {
  const close = vi.fn();
  const rig = new Rig({}, { close });
  const step = await rig.begin(user("Go"));
  rig.run.emit(event);
  await pass(0);
  await rig.core.close();
  await pass(0);
  expect([step.outcome, rig.run.isCancelled, kept(rig)]).toEqual([outcome, true, ["agent-1"]]);
  expect([close.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
});

test("a step aborted while it waits for its agent leaves that agent's record alone", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], [calls("a")]);
  rig.run.cancel = () => new Promise((resolve) => setTimeout(resolve, 500));
  void rig.core.release("session");
  const step = await rig.begin(user("More"));
  step.controller.abort();
  await pass(500);
  expect([step.outcome, rig.actions, kept(rig)]).toEqual(["aborted", ["start"], ["agent-1"]]);
});

test("a host that stops reading, without an abort, stops the run", async () => {
  const rig = new Rig();
  const events = rig.core.step({ ...rig.request, messages: [user("Go")] }, new AbortController().signal);
  void events.next();
  await pass(0);
  await rig.play(says("Half"));
  await events.return();
  await pass(0);
  expect([rig.run.isCancelled, kept(rig)]).toEqual([true, ["agent-1"]]);
});

test("a session's parked run is released as soon as the history moves on without it", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], [calls("a")]);
  rig.messages = [];
  await rig.begin(user("Edited"));
  expect(rig.runs.map(({ isCancelled }) => isCancelled)).toEqual([true, false]);
});

test("a step of a tool loop neither reads nor clears the store", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], answers());
  const { results } = await rig.send([user("More")], [calls("a")]);
  const spies = [vi.spyOn(rig.store, "list"), vi.spyOn(rig.store, "clear")];
  await rig.send(results, [calls("b")]);
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
});

test.each([
  ["a chat's ends at once", undefined, "aborted"],
  ["a task's waits until its run has stopped", "task", undefined],
])("of aborted steps, %s", async (_name, purpose, outcome) => {
  const rig = new Rig({ purpose });
  const step = await rig.begin(user("Go"));
  rig.run.cancel = () => new Promise((resolve) => setTimeout(resolve, 500));
  step.controller.abort();
  await pass(499);
  expect(step.outcome).toBe(outcome);
  await pass(1);
  expect(step.outcome).toBe("aborted");
});
