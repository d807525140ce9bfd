// What hosts and their plugins may do to a history for free, and the true edits that look much like it.
import { expect, test } from "vitest";
import { answers, assistant, calls, finishes, image, result, says, text, transient, user } from "./support/parts.ts";
import { REWINDING, Rig } from "./support/rig.ts";

const NO_SESSION = { sessionId: undefined };
const toldText = ({ run }) =>
  run.told.map(({ steer, content }) => steer ?? content.map((part) => part.text ?? part.data));

/** The history is: Go, a call, its result, Yes, "Next" with a second part, a note, and "All done". */
async function actionAfter(rewrite, request, backend) {
  const rig = new Rig(request, backend);
  const { results } = await rig.send([user("Go")], [calls("a")]);
  await rig.send(results, answers("Yes"));
  await rig.send([user("Next", "A part"), user("A note")], answers("All done"));
  rig.messages = rewrite(rig.messages);
  await rig.send([user("More")], answers());
  return rig.actions.at(-1) === "follow-up" && rig.run.prompt.text === "More" ? "free" : "edit";
}

const set = (index, message) => (messages) => messages.with(index, message);
const without = (index, count) => (messages) => messages.toSpliced(index, count);
const withResult =
  (...parts) =>
  (messages) =>
    messages.with(2, result(messages[2].callId, ...parts));

// The change, then its cost with a session id and without one.
test.each([
  ["a part is dropped", set(4, user("Next")), "free", "free"],
  ["a message is dropped", without(5, 1), "free", "free"],
  [
    "a reminder comes between two messages",
    (messages) => messages.toSpliced(3, 0, user(transient("Mind"))),
    "free",
    "free",
  ],
  ["a result is emptied", withResult(), "free", "free"],
  ["a result is blanked", withResult("[Old tool result content cleared]"), "free", "free"],
  ["a part follows the last reply", set(6, assistant("All done", "Checked")), "free", "free"],
  ["a line follows an earlier reply", set(3, assistant("Yes\n\n(checked)")), "free", "free"],
  ["a result is changed", withResult("another output"), "free", "edit"],
  ["a result becomes an image", withResult(image("A")), "free", "edit"],
  ["a part is added", set(4, user("Next", "A part", "And this")), "edit", "edit"],
  ["a part is reworded", set(4, user("Next", "Another part")), "edit", "edit"],
  ["parts change places", set(4, user("A part", "Next")), "edit", "edit"],
  ["a message is added", (messages) => messages.toSpliced(5, 0, user("Also")), "edit", "edit"],
  ["a turn is dropped with its reply", without(1, 3), "edit", "edit"],
  ["the last reply is dropped", without(6, 1), "edit", "edit"],
  ["a note and the reply after it are dropped", without(5, 2), "edit", "edit"],
  ["a reply's sentence goes on", set(3, assistant("Yes, but no")), "edit", "edit"],
  ["a reply's last word grows", set(3, assistant("Yesterday")), "edit", "edit"],
  ["a reply is cut", set(6, assistant("All")), "edit", "edit"],
])("%s", async (_name, rewrite, ...costs) => {
  for (const backend of [REWINDING, {}]) {
    expect([await actionAfter(rewrite, {}, backend), await actionAfter(rewrite, NO_SESSION, backend)]).toEqual(costs);
  }
});

test.for([{}, { constraintsOn: () => ({ canSteer: false }) }])(
  "a closing note on each request rides in the result, and six calls are one run (%#)",
  async (backend) => {
    const rig = new Rig({}, backend);
    let added = [user("Go")];
    for (let n = 0; n <= 6; n++) {
      added = (await rig.send([...added, user(`Note ${n}`)], n < 6 ? [calls(`c${n}`)] : answers())).results;
      rig.messages = rig.messages.toSpliced(-2, 1);
    }
    expect([rig.runs.length, toldText(rig).at(-1)]).toEqual([1, ["output of c5", expect.any(String), "Note 6"]]);
    await rig.send([user("More")], answers());
    expect([rig.actions.at(-1), rig.run.prompt.text]).toEqual(["follow-up", "More"]);
  },
);

test("a result that is blank before any reply has come is another result", async () => {
  const rig = new Rig(NO_SESSION, REWINDING);
  const { results } = await rig.send([user("Go")], [calls("a")]);
  await rig.send(results, [calls("b")]);
  rig.messages = rig.messages.slice(0, 2);
  await rig.send([result(results[0].callId, "(no output)")], answers());
  expect(rig.run.prompt.text).toContain("(no output)");
});

test("a reminder that moves from the start to the end rides in the result, so the answer cannot come twice", async () => {
  const rig = new Rig();
  const { results } = await rig.send([user(transient("Plan")), user("Go")], [calls("a")]);
  rig.messages = rig.messages.slice(1);
  const step = await rig.send([...results, user(transient("Plan"))], [says("Once"), finishes()]);
  expect([step.text, rig.runs.length, toldText(rig)]).toEqual(["Once", 1, [["output of a", "Plan"]]]);
});

test("without a session, an image in a message after the result is handed over with the result", async () => {
  const rig = new Rig(NO_SESSION);
  let added = [user("Go")];
  for (const data of ["A", "B", "C"])
    added = [...(await rig.send(added, [calls(data)])).results, user("Media", image(data))];
  await rig.send(added, answers());
  expect([rig.runs.length, toldText(rig).map((parts) => parts.at(-1))]).toEqual([1, ["A", "B", "C"]]);
});

test("a client that keeps only the letters and digits of a call's id changes nothing", async () => {
  const rig = new Rig();
  const ids = [];
  for (let n = 0; n < 30; n++) {
    rig.messages = [];
    ids.push((await rig.send([user(`Go ${n}`)], [calls("a")])).calls[0].id);
  }
  expect(ids.filter((id) => !/^[a-z0-9]{20,24}$/.test(id))).toEqual([]);
});

test("a small change to long instructions is told in the result, once", async () => {
  const rules = Array.from({ length: 50 }, (_, n) => `Rule ${n}`).join("\n");
  const rig = new Rig({ instructions: `${rules}\nUse tabs` });
  const first = await rig.send([user("Go")], [calls("a")]);
  rig.request.instructions = `${rules}\nUse spaces`;
  const second = await rig.send(first.results, [calls("b")]);
  await rig.send(second.results, answers());
  expect(rig.run.told.map(({ content }) => content)).toEqual([
    [text("output of a"), transient(expect.stringMatching(/no longer apply:\nUse tabs\n.*from now on:\nUse spaces\n/))],
    [text("output of b")],
  ]);
});
