// Handing out calls, and what may come back with their results.
import { expect, test } from "vitest";
import {
  answers,
  assistant,
  calls,
  fails,
  finishes,
  image,
  model,
  CURSOR_TOOLS,
  names,
  result,
} from "./support/parts.ts";
import { says, text, thinks, tool, toolCall, transient, user, uses } from "./support/parts.ts";
import { pass, Rig } from "./support/rig.ts";

const listed = (count) => ({ type: "calls-listed", count });
const kinds = ({ events }) => events.map(({ type, name }) => `${type} ${name}`);

async function parked(request, backend) {
  const rig = new Rig(request, backend);
  const { results } = await rig.send([user("Go")], [calls("a")]);
  return { rig, results };
}

test("only a step's first call is announced, under the id that it then gets", async () => {
  const script = [[names("a", "grep"), names("b")], [calls("b")], [calls("a", "grep"), names("c")], [calls("c")]];
  const rig = new Rig();
  const step = await rig.begin(user("Go"));
  for (const events of script) {
    rig.run.emit(...events);
    await pass(100);
  }
  expect(kinds(step)).toEqual(["tool-start grep", "tool-call read", "tool-call grep", "tool-call read"]);
  const ids = step.events.map(({ id }) => id);
  expect([ids[2], new Set(ids).size]).toEqual([ids[0], 3]);
});

test.each([
  ["its own id", [names("a"), names("b", "grep"), calls("a")], ["tool-start grep"]],
  ["its own id, beside a look-up", [names("a"), { type: "call-elsewhere" }, calls("a")], []],
  ["another id", [names("b", "grep"), names("x"), calls("a"), calls("b", "grep")], []],
  ["its own id, beside a namesake", [names("a"), names("b"), calls("a")], ["tool-start read"]],
  ["another id, beside another tool", [names("b", "grep"), names("x"), calls("a")], ["tool-start grep"]],
])("a call that came under %s is not announced again by the next step", async (_name, script, announced) => {
  const rig = new Rig();
  const first = await rig.send([user("Go")], script);
  expect(kinds(await rig.send(first.results, [], [finishes()]))).toEqual(announced);
});

test("one model call's count does not end the next one's batch", async () => {
  const rig = new Rig();
  const first = await rig.send([user("Go")], [listed(1), calls("a")]);
  const second = await rig.begin(...first.results);
  rig.run.emit(uses(1), calls("b"));
  await pass(1200);
  await rig.play(calls("c"));
  expect(second.calls.map(({ input }) => input.id)).toEqual(["b", "c"]);
});

test("results go to their calls by id, after a message typed meanwhile", async () => {
  const rig = new Rig();
  const [a, b] = (await rig.send([user("Go")], [calls("a"), calls("b")])).results;
  await rig.send([{ ...b, isError: true }, a, user("Also"), user("this")], answers());
  expect(rig.run.told).toEqual([
    { steer: "Also\n\nthis" },
    { id: "a", content: [text("output of a")], isError: false },
    { id: "b", content: [text("output of b")], isError: true },
  ]);
});

test("messages that the run did not take are sent next, within the step", async () => {
  const { rig, results } = await parked();
  const ignoring = [says("One"), finishes({ untakenSteers: ["Also", "this"] })];
  const step = await rig.send([...results, user("Also"), user("this")], ignoring, answers("Two"));
  expect(step.text).toBe("One\n\nTwo");
  expect(rig.run).toMatchObject({
    agent: { id: "agent-1", hasHistory: true },
    prompt: { text: "Also\n\nthis", images: [] },
  });
});

const TYPED = [user("Also", transient("Mind"))];

test.each([
  ["a reminder", {}, [user(transient("Mind"))], "continue"],
  ["a message", {}, TYPED, "continue"],
  ["new instructions", { instructions: "New" }, [user(transient("Mind"))], "continue"],
  ["more reminders than a result can carry", {}, [user(transient("m".repeat(36_000)))], "catch-up"],
  ["a tool less", { tools: [tool("read")] }, [], "catch-up"],
  ["no tools", { tools: undefined }, [], "catch-up"],
  ["the tools in another order", { tools: [tool("grep"), tool("read")] }, [], "continue"],
  ["another schema", { tools: [tool("read"), { ...tool("grep"), inputSchema: {} }] }, [], "catch-up"],
  ["a message and new instructions", { instructions: "New" }, [user(transient("Mind")), ...TYPED], "continue"],
  ["a message and a tool less", { tools: [tool("read")] }, TYPED, "catch-up"],
  ["another tool", { tools: [tool("read"), tool("edit")] }, [], "catch-up"],
  ["another model", { model: model(100_000, "other") }, [], "catch-up"],
  ["another mode", { cursorTools: CURSOR_TOOLS }, [], "catch-up"],
  ["an image", {}, [user("See", image("A"))], "catch-up"],
  ["another provider's reply", {}, [assistant("Other"), user("Also")], "catch-up"],
  ["a result of no call", {}, [result("x", "Stray")], "catch-up"],
])("results that come with %s", async (_name, change, added, action) => {
  const { rig, results } = await parked({ tools: [tool("read"), tool("grep")] });
  Object.assign(rig.request, change);
  await rig.send([...results, ...added], answers());
  expect([rig.actions, new Set(rig.agents).size]).toEqual([["start", action], 1]);
});

test("a call that has no result is never answered with a placeholder", async () => {
  const rig = new Rig();
  const [a] = (await rig.send([user("Go")], [calls("a"), calls("b")])).results;
  await rig.send([a], answers());
  expect(rig.runs[0]).toMatchObject({ told: [], isCancelled: true });
  expect(rig.run.prompt.text).toMatch(/interrupted/);
});

test("a reply in which one call was replaced is an edit", async () => {
  const rig = new Rig();
  const step = await rig.send([user("Go")], [calls("a"), calls("b")]);
  rig.messages = [user("Go"), assistant(step.calls[0], toolCall("x"))];
  await rig.send([step.results[0], result("x", "out")], answers());
  expect([rig.actions, rig.runs[0].isCancelled]).toEqual([["start", "rebuild"], true]);
});

test.each([
  ["before the answer", answers(), [user("More")], "follow-up"],
  ["in an empty answer", [finishes()], [user("More")], "follow-up"],
  ["beside a real call", [calls("b", "grep")], [], "continue"],
])("a call abandoned %s may be recorded as failed by the host", async (_name, script, added, action) => {
  const rig = new Rig();
  const step = await rig.send([user("Go")], [names("a")], script);
  const { id } = step.events[0];
  rig.messages = [user("Go"), assistant(toolCall(id), step.text, ...step.calls), result(id, "Failed")];
  await rig.send([...step.results, ...added], answers());
  expect(rig.actions).toEqual(["start", action]);
});

test("a step that is sent again gets the same reply, and the run stays parked", async () => {
  const rig = new Rig();
  const first = await rig.send(
    [user("Go")],
    [thinks("H"), thinks("m"), says("One"), says("Two"), names("a")],
    [calls("a")],
  );
  rig.messages = [];
  const again = await rig.send([user("Go")]);
  expect([again.events, again.outcome]).toEqual([
    [thinks("Hm"), says("OneTwo"), ...first.events.slice(4)],
    "tool-calls",
  ]);
  await rig.send(again.results, answers());
  expect(rig.actions).toEqual(["start", "repeat", "continue"]);
});

test("without a session id, only a step that holds our call ids is taken for a repeat", async () => {
  const { rig, results } = await parked({ sessionId: undefined });
  await rig.send(results, [calls("b")]);
  rig.messages = rig.messages.slice(0, -1);
  await rig.send([]);
  expect(rig.actions.at(-1)).toBe("repeat");

  const twin = (await parked({ sessionId: undefined })).rig;
  twin.messages = [];
  await twin.send([user("Go")], answers());
  expect([twin.agents, twin.runs[0].isCancelled]).toEqual([["agent-1", "agent-2"], false]);
});

/** Like the CLI: an agent is bound to its model, and a run cannot be steered. */
const CONSTRAINED = { constraintsOn: (request) => ({ binding: request.model.id, canSteer: false }) };

test("an agent that is bound to its model is followed up with that one, and replaced for another", async () => {
  const rig = new Rig({}, CONSTRAINED);
  await rig.send([user("Go")], answers());
  await rig.send([user("More")], [fails("cli-stopped")], answers());
  rig.request.model = model(100_000, "other");
  await rig.send([user("Again")], answers());
  expect(rig.actions).toEqual(["start", "follow-up", "catch-up", "rebuild"]);
});

test.each([
  ["a reminder", [user(transient("Mind"))], "continue"],
  ["a message", [user(transient("Mind")), ...TYPED], "catch-up"],
])("a run that cannot be steered, and results with %s", async (_name, added, action) => {
  const { rig, results } = await parked({}, CONSTRAINED);
  await rig.send([...results, ...added], answers());
  expect(rig.actions).toEqual(["start", action]);
});

test("a parked run is repeated and continued though its binding has changed, but not resumed after that", async () => {
  const { rig } = await parked({ apiKey: "one" }, { constraintsOn: ({ apiKey }) => ({ binding: apiKey }) });
  rig.request.apiKey = "two";
  rig.messages = [];
  const { results } = await rig.send([user("Go")]);
  await rig.send(results, [fails("connection-lost")], answers());
  expect([rig.actions, rig.run.apiKey]).toEqual([["start", "repeat", "continue", "rebuild"], "two"]);
});

test("an empty result is a result", async () => {
  const { rig, results } = await parked();
  await rig.send([result(results[0].callId)], [calls("b")]);
  rig.messages = rig.messages.slice(0, -1);
  await rig.send([]);
  expect([rig.actions, rig.run.told]).toEqual([
    ["start", "continue", "repeat"],
    [{ id: "a", content: [], isError: false }],
  ]);
});

test("a request without tools starts a run without tools", async () => {
  const rig = new Rig({ tools: undefined });
  await rig.send([user("Go")], answers());
  expect(rig.run.tools).toEqual([]);
});
