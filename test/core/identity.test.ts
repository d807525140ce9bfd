// Conversations that read alike stay apart, unless something proves that they are one.
import { expect, test } from "vitest";
import { answers, assistant, calls, tool, transient, user } from "./support/parts.ts";
import { REWINDING, Rig } from "./support/rig.ts";

const NO_SESSION = { sessionId: undefined };
const LONG = "A reply that is long enough that no other conversation is likely to be given the very same words";
const opening = (record) => user("Read the record", transient(`Record: ${record}`));

test.each([
  ["reminders", (name) => [{}, opening(name)]],
  ["instructions", (name) => [{ instructions: `You keep the record ${name}` }, user("Go")]],
  ["tools", (name) => [{ tools: [tool(name)] }, user("Go")]],
  ["folders", (name) => [{ workspace: `/${name}`, openingWorkspace: "" }, user("Go")]],
])("two conversations that differ only in their %s each go on with their own agent", async (_name, twin) => {
  for (const reply of ["OK", LONG]) {
    for (const label of [undefined, "shared by subagents"]) {
      const rig = new Rig({ ...NO_SESSION, sessionLabel: label }, REWINDING);
      for (const rest of [[], [assistant(reply), user("Next")]]) {
        for (const [request, first] of ["A", "B"].map(twin)) {
          Object.assign(rig, { messages: [], request: { ...rig.request, ...request } });
          await rig.send([first, ...rest], answers(reply));
        }
      }
      expect([rig.agents, rig.run.prompt.text]).toEqual([["agent-1", "agent-2", "agent-1", "agent-2"], "Next"]);
    }
  }
});

test("a new chat whose made-up reply starts like one of ours gets a new agent", async () => {
  const rig = new Rig({ ...NO_SESSION, isCodingTool: true }, REWINDING);
  await rig.send([user("Preamble", "Contract A")], answers("Understood."));
  rig.messages = [];
  await rig.send([user("Preamble"), assistant("Understood. Send me one."), user("Contract B")], answers());
  expect([rig.actions[1], rig.run.agent.from]).toEqual(["rebuild", undefined]);
});

test.each([
  ["a session id", { sessionId: "session" }, "OK", "follow-up"],
  ["a thread", { sessionLabel: "label", thread: "main" }, "OK", "follow-up"],
  ["a long reply", {}, LONG, "follow-up"],
  ["a label alone", { sessionLabel: "label" }, "OK", "rebuild"],
  ["a short reply", {}, "OK", "rebuild"],
])("a reminder is dropped from a conversation with %s", async (_name, request, reply, action) => {
  const rig = new Rig({ ...NO_SESSION, ...request }, REWINDING);
  await rig.send([opening("A")], answers(reply));
  rig.messages = rig.messages.with(0, user("Read the record"));
  await rig.send([user("Next")], answers());
  expect(rig.actions[1]).toBe(action);
});

test("a long reply that two conversations were given proves nothing", async () => {
  const rig = new Rig(NO_SESSION, REWINDING);
  for (const name of ["A", "B"]) {
    rig.messages = [];
    await rig.send([opening(name)], answers(LONG));
  }
  rig.messages = rig.messages.with(0, user("Read the record"));
  await rig.send([user("Next")], answers());
  expect(rig.actions[2]).toBe("rebuild");
});

test("a call of ours that two conversations share does not prove what follows it", async () => {
  const rig = new Rig(NO_SESSION, REWINDING);
  await rig.send((await rig.send([user("Example")], [calls("a")])).results, answers());
  const example = rig.messages;
  await rig.send([opening("A")], answers("OK"));
  rig.messages = [...example, opening("B"), assistant("OK")];
  await rig.send([user("Next")], answers());
  expect(rig.run.agent.from.checkpoint).toBe(rig.runs[0].agent.checkpointAfter);
});

test("a note for one request that moves to each new message needs no proof", async () => {
  const rig = new Rig(NO_SESSION, REWINDING);
  for (const words of ["One", "Two", "Three"]) {
    await rig.send([user(words, transient("Answer in JSON"))], answers("{}"));
    rig.messages = rig.messages.with(-2, user(words));
  }
  expect(rig.actions).toEqual(["start", "follow-up", "follow-up"]);
});

test("a thread that moves on releases its own parked run, and no other", async () => {
  const rig = new Rig({ ...NO_SESSION, sessionLabel: "label" }, REWINDING);
  for (const [thread, words] of [
    ["main", "Go"],
    ["subagent", "Subtask"],
    ["main", "A summary"],
  ]) {
    Object.assign(rig, { messages: [], request: { ...rig.request, thread } });
    await rig.send([user(words)], [calls("a")]);
  }
  expect(rig.runs.map(({ isCancelled }) => isCancelled)).toEqual([true, false, false]);
});
