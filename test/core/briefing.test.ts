// Changed instructions and tools reach the model as a note, at the cost of the difference.
import { expect, test } from "vitest";
import { answers, calls, finishes, says, text, tool, transient, user } from "./support/parts.ts";
import { REWINDING, Rig } from "./support/rig.ts";

const RULES = Array.from({ length: 50 }, (_, n) => `Keep to the rule with the number ${n}`).join("\n");
const [TABS, SPACES] = [`${RULES}\nUse tabs`, `${RULES}\nUse spaces`];
const CHANGE = /no longer apply:\nUse tabs\n.*number 49.*from now on:\nUse spaces\n/;

async function afterChange(change = { instructions: SPACES }, backend = REWINDING) {
  const rig = new Rig({ instructions: TABS }, backend);
  await rig.send([user("One")], answers("1"));
  Object.assign(rig.request, change);
  await rig.send([user("Two")], answers("2"));
  return rig;
}

test("a changed line is told once, and the rule stays that of the first turn", async () => {
  const rig = await afterChange();
  expect(rig.run.prompt.text).toMatch(CHANGE);
  expect(rig.run.prompt.text.length).toBeLessThan(300);
  await rig.send([user("Three")], answers());
  expect([rig.run.prompt.text, rig.run.rule.instructions]).toEqual(["Three", TABS]);
});

test("in mid-turn it is told in the result", async () => {
  const rig = new Rig({ instructions: TABS });
  const first = await rig.send([user("Go")], [calls("a")]);
  rig.request.instructions = SPACES;
  await rig.send((await rig.send(first.results, [calls("b")])).results, answers());
  expect(rig.run.told.map(({ content }) => content)).toEqual([
    [text("output of a"), transient(expect.stringMatching(CHANGE))],
    [text("output of b")],
  ]);
});

test.each([
  ["an undo to before the note", {}, 2, CHANGE],
  ["a fork from before the note", { sessionId: "fork", instructions: TABS }, 2, /^New$/],
  ["a change back", { instructions: TABS }, 4, /no longer apply:\nUse spaces\n/],
])("after %s, the model is told what that checkpoint lacks", async (_name, change, length, prompt) => {
  const rig = await afterChange();
  Object.assign(rig, { messages: rig.messages.slice(0, length), request: { ...rig.request, ...change } });
  await rig.send([user("New")], answers());
  expect([rig.actions[2], rig.run.prompt.text]).toEqual([
    expect.not.stringMatching("rebuild"),
    expect.stringMatching(prompt),
  ]);
});

test("a fork keeps the rule and what was told since, also once its source is gone", async () => {
  const rig = await afterChange();
  await rig.send((await rig.send([user("Three")], [calls("a")])).results, answers());
  rig.request.sessionId = "fork";
  await rig.send([user("Four")], answers());
  await rig.core.forget("session");
  rig.request.instructions = `${SPACES}\nBe brief`;
  await rig.send([user("Five")], answers());
  expect([rig.run.rule.instructions, rig.run.prompt.text.length < 250]).toEqual([TABS, true]);
});

test("after Cursor compacts, the notes that still apply are repeated once", async () => {
  const rig = await afterChange();
  await rig.send([user("Three")], [{ type: "compacted" }, says("3"), finishes()]);
  await rig.send([user("Four")], answers());
  expect(rig.run.prompt.text).toMatch(CHANGE);
  await rig.send([user("Five")], answers());
  expect(rig.run.prompt.text).toBe("Five");
});

test("a new tool is defined, a changed one is amended, and one that is gone is named", async () => {
  const grep = { name: "grep", description: "Finds text.", inputSchema: { required: ["pattern"] } };
  const rig = await afterChange({ tools: [tool("read"), grep] });
  expect(rig.run.prompt.text).toContain('## grep\nFinds text.\n{"required":["pattern"]}');
  expect(rig.run.prompt.text).not.toContain("read");
  rig.request.tools = [{ ...grep, description: "Finds files." }];
  await rig.send([user("Three")], answers());
  expect(rig.run.prompt.text).toMatch(/no longer call these tools: read\..*grep.*Finds files\./s);
  expect([rig.run.prompt.text.includes("required"), rig.run.rule.tools]).toEqual([false, rig.runs[0].tools]);
});

test("what the backend says about the project and the mode is told in the same way", async () => {
  const backend = { constraintsOn: ({ workspace }) => ({ advice: `The folder is ${workspace}` }) };
  const rig = await afterChange({ workspace: "/new", openingWorkspace: "" }, backend);
  expect(rig.run.prompt.text).toContain("The folder is /new");
});

test.each([
  ["most of the instructions are replaced", { instructions: "Explore, and change nothing" }, "rebuild"],
  ["a side request brings its own", { instructions: "Summarise", purpose: "side-request" }, "fork"],
  ["every number has changed", { instructions: TABS.replace(/\d/g, "7") }, "follow-up"],
])("when %s", async (_name, change, action) => {
  expect((await afterChange(change)).actions[1]).toBe(action);
});

test("a model whose instructions are not on record is given them whole, once", async () => {
  const rig = await afterChange({});
  rig.store.entries.get("agent-1").texts.clear();
  rig.request.instructions = SPACES;
  await rig.send([user("Three")], answers());
  expect(rig.run.prompt.text).toContain(`${SPACES}\n\n## read`);
  await rig.send([user("Four")], answers());
  expect(rig.run.prompt.text).toBe("Four");
});
