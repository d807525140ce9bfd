// What hosts and their plugins may do to a history for free, and the true edits that look much like it.
import { expect, test } from "vitest";
import { answers, assistant, calls, finishes, image, result, says, text, transient, user } from "./support/parts.ts";
import { REWINDING, Rig } from "./support/rig.ts";

const NO_SESSION = { sessionId: undefined };
const toldText = ({ run }) =>
  run.told.map(({ steer, content }) => steer ?? content.map((part) => part.text ?? part.data));

/**
 * The history is: Go, a call, its result, Yes, "Next" with a second part, a note, and "All done". A change is `free`, is
 * told in a `note` with the next message and never again, or is an `edit`.
 */
async function costOf(rewrite, request, backend) {
  const rig = new Rig(request, backend);
  const { results } = await rig.send([user("Go")], [calls("a")]);
  await rig.send(results, answers("Yes"));
  await rig.send([user("Next", "A part"), user("A note")], answers("All done"));
  rig.messages = rewrite(rig.messages);
  await rig.send([user("More")], answers());
  const [action, { text: prompt }] = [rig.actions.at(-1), rig.run.prompt];
  await rig.send([user("Again")], answers());
  expect([rig.actions.at(-1), rig.run.prompt.text]).toEqual(["follow-up", "Again"]);
  if (JSON.stringify(rig.messages).includes("Changed")) expect(prompt).toContain("Changed");
  return action !== "follow-up" ? "edit" : prompt === "More" ? "free" : "note";
}

const set = (index, message) => (messages) => messages.with(index, message);
const without = (index, count) => (messages) => messages.toSpliced(index, count);
const withResult =
  (...parts) =>
  (messages) =>
    messages.with(2, result(messages[2].callId, ...parts));

const withInput = (input) => (messages) => messages.with(1, assistant({ ...messages[1].content.at(-1), input }));

// The change, then its cost in a coding tool that we know and in any other host.
test.each([
  ["a part is dropped", set(4, user("Next")), "free", "edit"],
  ["a message is dropped", without(5, 1), "free", "edit"],
  ["parts are joined", set(4, user("Next\n\nA part")), "free", "free"],
  ["messages are joined", (messages) => messages.toSpliced(4, 2, user("Next", "A part\nA note")), "free", "free"],
  ["a reminder comes before a reply", (all) => all.toSpliced(3, 0, user(transient("Changed"))), "note", "note"],
  ["a result is emptied", withResult(), "free", "edit"],
  ["a result is redacted", withResult("[REDACTED]"), "free", "edit"],
  ["a result is pruned", withResult("[Old tool result content cleared]"), "free", "free"],
  ["a result is changed", withResult("Changed output"), "note", "edit"],
  ["a result becomes an image", withResult(image("A")), "note", "edit"],
  ["a call's argument is changed", withInput({ id: "Changed" }), "note", "edit"],
  ["a call gains an argument", withInput({ more: "Changed", id: "a" }), "note", "note"],
  ["a call gains a null", withInput({ more: null, id: "a" }), "free", "free"],
  ["a part follows the last reply", set(6, assistant("All done", "Changed")), "note", "note"],
  ["a line follows an earlier reply", set(3, assistant("Yes\n\nChanged")), "note", "note"],
  ["a part is added", set(4, user("Next", "A part", "Changed")), "edit", "edit"],
  ["a part is reworded", set(4, user("Next", "Changed part")), "edit", "edit"],
  ["a line is indented", set(4, user("Next\n  A part")), "edit", "edit"],
  ["parts change places", set(4, user("A part", "Next")), "edit", "edit"],
  ["a message is added", (messages) => messages.toSpliced(5, 0, user("Changed")), "edit", "edit"],
  ["a turn is dropped with its reply", without(1, 3), "edit", "edit"],
  ["the last reply is dropped", without(6, 1), "edit", "edit"],
  ["a note and the reply after it are dropped", without(5, 2), "edit", "edit"],
  ["a reply's sentence goes on", set(3, assistant("Yes, but no")), "edit", "edit"],
  ["a reply's last word grows", set(3, assistant("Yesterday")), "edit", "edit"],
  ["a reply is cut", set(6, assistant("All")), "edit", "edit"],
])("%s", async (_name, rewrite, ...costs) => {
  for (const backend of [REWINDING, {}]) {
    for (const session of [{}, NO_SESSION]) {
      const [known, other] = [{ ...session, isCodingTool: true }, session];
      expect([await costOf(rewrite, known, backend), await costOf(rewrite, other, backend)]).toEqual(costs);
    }
  }
});

test("a call that is changed before it runs is reported with its result, and its run goes on", async () => {
  const rig = new Rig(NO_SESSION, REWINDING);
  const step = await rig.send([user("Pay")], [{ ...calls("a"), input: { to: "Ann", amount: 1000 } }]);
  rig.messages = [user("Pay"), assistant({ ...step.calls[0], input: { amount: 10, to: "Ann" } })];
  await rig.send(step.results, answers());
  expect(toldText(rig)[0][1]).toMatch(/argument amount is: 10\n<\/system-reminder>$/);
  await rig.send([user("More")], answers());
  expect([rig.actions, rig.run.prompt.text]).toEqual([["start", "continue", "follow-up"], "More"]);
});

test("a correction that was typed after a reply is gone once it is taken out again", async () => {
  const rig = new Rig({}, REWINDING);
  await rig.send([user("Go")], answers("Yes."));
  rig.messages = [user("Go"), assistant("Yes. Correction: no.")];
  await rig.send([user("Two")], answers("2"));
  rig.messages = rig.messages.with(1, assistant("Yes."));
  await rig.send([user("Three")], answers());
  expect(rig.actions).toEqual(["start", "follow-up", "rewind"]);
});

const LONG = "and this reply is long enough that no other conversation is likely to be given the very same words";

test.each([
  ["a part of its own", (words, n) => user(words, `<clock>\n9:0${n}\n</clock>`)],
  ["the end of the text", (words, n) => user(`${words}\nTime: 9:0${n}`)],
  ["the start of the text", (words, n) => user(`Time: 9:0${n}\n\n${words}`)],
])("a clock in the newest message only, as %s, sends the history twice and then no more", async (_name, withClock) => {
  for (const backend of [REWINDING, {}]) {
    const rig = new Rig(NO_SESSION, backend);
    for (let n = 0; n < 6; n++) {
      await rig.send([withClock(`Question ${n}\nSecret ${n}`, n)], answers(`Answer ${n}, ${LONG}`));
      rig.messages = rig.messages.with(-2, user(`Question ${n}\nSecret ${n}`));
    }
    // The habit excuses the clock and nothing else.
    rig.messages = rig.messages.with(-2, user("Question 5"));
    await rig.send([user("More")], answers());
    const last = backend === REWINDING ? "rewind" : "rebuild";
    expect(rig.actions).toEqual(["start", "rebuild", "rebuild", "follow-up", "follow-up", "follow-up", last]);
  }
});

test("a PDF that an earlier release could not pass on is no edit, and its text follows", async () => {
  const rig = new Rig();
  await rig.send([user("Read", "[a.pdf cannot be passed]")], answers());
  rig.messages = rig.messages.with(0, user("Read", { ...text("Page one"), storedAs: "[a.pdf cannot be passed]" }));
  await rig.send([user("More")], answers());
  expect([rig.actions[1], rig.run.prompt.text]).toEqual(["follow-up", expect.stringContaining("Page one")]);
});

test.for([{}, { constraintsOn: () => ({ canSteer: false }) }])(
  "a closing note on each request rides in the result, and six calls are one run (%#)",
  async (backend) => {
    const rig = new Rig({ isCodingTool: true }, backend);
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
