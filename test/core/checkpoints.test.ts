// Which checkpoint a history starts from, and what is then sent.
import { expect, test } from "vitest";
import { answers, assistant, calls, ends, fails, model, CURSOR_TOOLS, result, says, user } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { pass, REWINDING, Rig } from "./support/rig.ts";

const NO_SESSION = { sessionId: undefined };

/** Three turns: One, Two and Three, answered with 1, 2 and 3. `checkpoints` names the state after each. */
async function afterThreeTurns(request, backend = REWINDING) {
  const rig = new Rig(request, backend);
  for (const [n, words] of ["One", "Two", "Three"].entries()) await rig.send([user(words)], answers(`${n + 1}`));
  return Object.assign(rig, { checkpoints: rig.runs.map(({ agent }) => agent.checkpointAfter) });
}

const latest = ({ actions, run }) => [actions.at(-1), run.agent.id, run.agent.from, run.prompt.text];
const from = ({ checkpoints }, turn) => ({ home: "agent-1", checkpoint: checkpoints[turn - 1] });

test.each([
  ["an undo", (messages) => [...messages.slice(0, 4), user("New")], 2, "New"],
  ["a regenerated reply", (messages) => messages.slice(0, 5), 2, "Three"],
  ["an edit further back", (messages) => [...messages.slice(0, 2), user("Edited")], 1, "Edited"],
])("%s rewinds to the deepest checkpoint, with a session and without", async (_name, change, turn, prompt) => {
  for (const request of [{}, NO_SESSION, { ...NO_SESSION, sessionLabel: "label" }]) {
    const rig = await afterThreeTurns(request);
    rig.messages = change(rig.messages);
    await rig.send([], answers());
    expect(latest(rig)).toEqual(["rewind", "agent-1", from(rig, turn), prompt]);
  }
});

test("an edit in the middle sends the turns from there on, and none before", async () => {
  const rig = await afterThreeTurns();
  rig.messages = rig.messages.with(2, user("Edited"));
  await rig.send([user("Four")], answers());
  expect(readPrompt(rig.run.prompt).entries.map(([, text]) => text)).toEqual(["Edited", "2", "Three", "3"]);
  expect(rig.run.agent.from).toEqual(from(rig, 1));
});

test.each([
  [{}, { sessionId: "other" }],
  [{}, NO_SESSION],
  [{ ...NO_SESSION, sessionLabel: "one" }, { sessionLabel: "two" }],
])("the same history under another name forks, and the first goes on (%#)", async (request, renamed) => {
  const rig = await afterThreeTurns(request);
  const [messages, original] = [rig.messages, rig.request];
  rig.request = { ...original, ...renamed };
  await rig.send([user("Branch")], answers());
  expect(latest(rig)).toEqual(["fork", "agent-2", from(rig, 3), "Branch"]);
  Object.assign(rig, { messages, request: original });
  await rig.send([user("Four")], answers());
  expect(latest(rig)).toEqual(["follow-up", "agent-1", undefined, "Four"]);
});

test("a conversation that began without a label goes on under one", async () => {
  const rig = await afterThreeTurns(NO_SESSION);
  rig.request.sessionLabel = "label";
  await rig.send([user("Four")], answers());
  expect(latest(rig)).toEqual(["follow-up", "agent-1", undefined, "Four"]);
});

test("subagents that share a label keep their parked runs", async () => {
  const rig = new Rig({ ...NO_SESSION, sessionLabel: "label" }, REWINDING);
  const { results } = await rig.send([user("Main")], [calls("a")]);
  const main = rig.messages;
  rig.messages = [];
  await rig.send([user("Subtask")], answers());
  rig.messages = main;
  await rig.begin(...results);
  expect(rig.actions).toEqual(["start", "start", "continue"]);
});

test.each([
  [{}, "rewind", true],
  [NO_SESSION, "fork", false],
])("a history that leaves a parked turn behind (%#)", async (request, action, isCancelled) => {
  const rig = await afterThreeTurns(request);
  await rig.send([user("Four")], [calls("a")]);
  const parked = rig.run;
  rig.messages = rig.messages.slice(0, 6);
  await rig.send([user("Other")], answers());
  expect([rig.actions.at(-1), rig.run.prompt.text, parked.isCancelled]).toEqual([action, "Other", isCancelled]);
});

test.for([{}, NO_SESSION])("a side request's made-up result never reaches the parked run (%#)", async (request) => {
  const rig = await afterThreeTurns(request);
  const { results } = await rig.send([user("Four")], [calls("a")]);
  const [parked, messages] = [rig.run, rig.messages];
  rig.request.purpose = "side-request";
  const side = await rig.send([result(results[0].callId, "[No result yet]"), user("By the way")], [calls("b")]);
  expect([rig.run.agent.from, readPrompt(rig.run.prompt).entries[0]]).toEqual([from(rig, 3), ["user", "Four"]]);
  await rig.send(side.results, answers());

  Object.assign(rig, { messages, request: { ...rig.request, purpose: undefined } });
  await rig.begin(...results);
  expect(rig.actions.slice(4)).toEqual(["fork", "continue", "continue"]);
  expect(parked.told).toMatchObject([{ content: [{ text: "output of a" }] }]);
});

test("only the latest side request's agent is kept, for a follow-up, and it is forgotten with its session", async () => {
  const rig = await afterThreeTurns();
  for (const words of ["Four", "Five"]) {
    rig.request.purpose = undefined;
    await rig.send([user(words)], answers());
    rig.request.purpose = "side-request";
    await rig.send([user("By the way")], answers());
    await rig.send([user("And?")], answers());
    rig.messages = rig.messages.slice(0, -4);
  }
  expect(rig.actions.slice(3)).toEqual(["follow-up", "fork", "follow-up", "follow-up", "fork", "follow-up"]);
  expect([...rig.store.entries.keys()]).toEqual(["agent-1", "agent-3"]);
  await rig.core.forget("session");
  expect(rig.store.entries.size).toBe(0);
});

test.each([
  ["another project", { workspace: "/elsewhere" }, REWINDING],
  [
    "another binding",
    { model: model(100_000, "other") },
    { constraintsOn: ({ model }) => ({ canRewind: true, binding: model.id }) },
  ],
  ["a backend that cannot rewind", {}, {}],
])("a checkpoint is of no use to %s", async (_name, change, backend) => {
  const rig = await afterThreeTurns({}, backend);
  Object.assign(rig.request, change);
  rig.messages = rig.messages.slice(0, 5);
  await rig.send([], answers());
  expect([rig.actions.at(-1), rig.run.agent.from]).toEqual(["rebuild", undefined]);
});

test("a move to another folder is the same conversation if the host says where it opened", async () => {
  const rig = await afterThreeTurns({ ...NO_SESSION, thread: "main", workspace: "/one" });
  Object.assign(rig.request, { workspace: "/two", openingWorkspace: "/one" });
  await rig.send([user("Four")], answers());
  expect([rig.actions.at(-1), rig.run.workspace]).toEqual(["follow-up", "/two"]);
});

test.each([
  ["goes back to the turn's start", undefined, true],
  ["keeps what Cursor's own tools did", CURSOR_TOOLS, false],
])("a catch-up %s", async (_name, cursorTools, goesBack) => {
  const rig = await afterThreeTurns({ cursorTools });
  const { results } = await rig.send([user("Four")], [ends("a"), calls("b")]);
  await rig.core.release("session");
  await rig.send(results, answers());
  expect([rig.actions.at(-1), rig.run.agent.from]).toEqual(["catch-up", goesBack ? from(rig, 3) : undefined]);
});

test("a rewind that the backend may never have made is made again, also with Cursor's own tools", async () => {
  const rig = await afterThreeTurns({ cursorTools: CURSOR_TOOLS });
  rig.messages = rig.messages.slice(0, 2);
  await rig.send([user("New")], [fails("not-signed-in")]);
  await rig.send([], [says("Half"), fails("stalled")]);
  expect(latest(rig)).toEqual(["catch-up", "agent-1", from(rig, 1), "New"]);
  await rig.send([], answers());
  expect(rig.run.agent.from).toBeUndefined();
});

test("an agent that was stored without checkpoints goes on, and its next turn can be undone", async () => {
  const rig = await afterThreeTurns();
  const entry = rig.store.entries.get("agent-1");
  Object.assign(entry, { checkpoints: [], json: JSON.stringify({ ...JSON.parse(entry.json), checkpoint: undefined }) });
  await rig.send([user("Four")], answers());
  const checkpoint = rig.run.agent.checkpointBefore;
  rig.messages = rig.messages.slice(0, 6);
  await rig.send([user("Other")], answers());
  expect([rig.actions[3], ...latest(rig)]).toEqual([
    "follow-up",
    "rewind",
    "agent-1",
    { home: "agent-1", checkpoint },
    "Other",
  ]);
});

test("without checkpoints, replies that are all cut short do not pile up copies of the history", async () => {
  const rig = new Rig(NO_SESSION);
  for (const words of ["One", "Two", "Three", "Four"]) {
    const step = await rig.begin(user(words));
    await rig.play(says("Half"));
    step.controller.abort();
    await pass(0);
    rig.messages = [...rig.messages, assistant("Half")];
  }
  expect(rig.actions).toEqual(["start", "catch-up", "rebuild", "rebuild"]);
});

test.each([
  [
    "a plugin rewrites every reply",
    REWINDING,
    (rig) => (rig.messages = rig.messages.with(-1, assistant("Rewritten"))),
    /plugin/,
  ],
  [
    "the binding keeps changing",
    { constraintsOn: ({ model }) => ({ binding: model.id }) },
    (rig) => (rig.request.model = model(1e5, `m${rig.runs.length}`)),
    /set of tools/,
  ],
])("the user is told once, with the cause, when %s", async (_name, backend, change, cause) => {
  const rig = new Rig({}, backend);
  const warnings = [];
  for (let turn = 0; turn < 8; turn++) {
    const { events } = await rig.send([user(`Turn ${turn}`)], answers());
    warnings.push(...events.flatMap(({ kind, text }) => (kind === "warning" ? [[turn, text]] : [])));
    change(rig);
  }
  expect(warnings).toEqual([[3, expect.stringMatching(cause)]]);
});

test("every run says who asked for it and why, and a turn's runs share an id", async () => {
  const rig = await afterThreeTurns({ client: "pi", workspace: "/p", webSearch: true });
  const { results } = await rig.send([user("Four")], [calls("a")]);
  await rig.core.release("session");
  await rig.send(results, answers());
  for (const request of [{ purpose: "side-request" }, { purpose: "title" }, { purpose: "summary" }]) {
    Object.assign(rig.request, request);
    await rig.send([user("More")], answers());
  }
  const origins = rig.runs.slice(2).map(({ origin }) => origin);
  expect(origins.map(({ purpose, action, resent }) => [purpose, action, Boolean(resent)])).toEqual([
    ["chat", "follow-up", false],
    ["chat", "follow-up", false],
    ["chat", "catch-up", true],
    ["side-request", "fork", false],
    ["title", "side-call", false],
    ["summary", "side-call", false],
  ]);
  expect([origins[1].turn, new Set(origins.map(({ turn }) => turn)).size]).toEqual([origins[2].turn, 5]);
  for (const run of rig.runs) {
    expect(run).toMatchObject({ webSearch: true, origin: { client: "pi", project: "/p", session: "session" } });
  }
});
