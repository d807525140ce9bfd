// Which differences in a host's history are edits, and which are only the host's housekeeping.
import { expect, test } from "vitest";
import { History } from "../../src/core/history.ts";
import { answers, assistant, finishes, image, result, says, thinks, toolCall } from "./support/parts.ts";
import { transient, user } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { Rig } from "./support/rig.ts";

const NO_SESSION = { sessionId: undefined };
const PAST = [
  user("Go", image("A")),
  assistant("Let me", "look", toolCall("a")),
  result("a", "out"),
  assistant("So", "far"),
];
const note = (words) => assistant(transient(words));

/** The action of the turn after the one that `PAST` led to, once the host has rewritten the history. */
async function actionAfter(rewrite, request, reply = answers("All done")) {
  const rig = new Rig({ isCodingTool: true, ...request });
  await rig.send([...PAST, user("Next")], reply);
  rig.messages = rewrite(rig.messages);
  await rig.send([user("More")], answers());
  return rig.actions.at(-1);
}

// The change that a coding tool makes, then the action with a session id, and with nothing that proves whose history it is.
test.each([
  ["a reminder is added", 0, user("Go", image("A"), transient("Mind")), "follow-up", "rebuild"],
  ["a note is added", 3, assistant("So", "far", transient("[ls]")), "follow-up", "follow-up"],
  ["white space changes", 3, assistant(" So ", "f  ar\n", " "), "follow-up", "follow-up"],
  ["the last reply is rejoined", 5, assistant("All\n\n", "done "), "follow-up", "follow-up"],
  ["tool output is pruned", 2, result("a", "[pruned]"), "follow-up", "rebuild"],
  ["reasoning precedes a call", 1, assistant("Hm", "Let me", "look", toolCall("a")), "follow-up", "follow-up"],
  ["reasoning precedes a reply", 3, assistant("Hm", "So", "far"), "follow-up", "follow-up"],
  ["reasoning precedes the last reply", 5, assistant("Hm", "All", "done"), "follow-up", "follow-up"],
  ["a message is edited", 4, user("Other"), "rebuild", "rebuild"],
  ["an image is replaced", 0, user("Go", image("B")), "rebuild", "rebuild"],
  ["a call is replaced", 1, assistant("Let me", "look", toolCall("b")), "rebuild", "rebuild"],
  ["a result is another call's", 2, result("b", "out"), "rebuild", "rebuild"],
  ["a reply is edited", 3, assistant("So", "near"), "rebuild", "rebuild"],
  ["the last reply is edited", 5, assistant("All wrong"), "rebuild", "rebuild"],
  ["the last reply gains a call", 5, assistant("All done", toolCall("b")), "rebuild", "rebuild"],
  ["the last reply becomes the user's", 5, user("All done"), "rebuild", "rebuild"],
])("%s", async (_name, index, message, ...actions) => {
  const rewrite = (messages) => messages.with(index, message);
  expect([await actionAfter(rewrite), await actionAfter(rewrite, NO_SESSION)]).toEqual(actions);
});

test("a reply is recognised when the host keeps only the text after the last thought", async () => {
  const last = "Three ".repeat(20);
  const reply = [says("One"), thinks("Hm"), says("Two"), thinks("Hm"), says(last), thinks("Hm"), ...answers("\n")];
  expect(await actionAfter((messages) => messages.with(5, assistant(last)), {}, reply)).toBe("follow-up");
  const short = [says("One"), thinks("Hm"), ...answers("OK")];
  expect(await actionAfter((messages) => messages.with(5, assistant("OK")), {}, short)).toBe("rebuild");
  expect(await actionAfter((messages) => messages.with(5, assistant("Two")), {}, reply)).toBe("rebuild");
});

test("another provider's reply in the place of an empty one is caught up", async () => {
  expect(await actionAfter((messages) => messages.with(5, assistant("Other")), {}, [finishes()])).toBe("catch-up");
});

test.for([{}, NO_SESSION])("another workspace is another conversation (%#)", async (request) => {
  const rig = new Rig({ ...request, workspace: "/one" });
  await rig.send([user("Go")], answers());
  rig.request.workspace = "/two";
  await rig.send([user("More")], answers());
  expect([rig.agents, rig.run.workspace]).toEqual([["agent-1", "agent-2"], "/two"]);
});

test("without a session id, a conversation is filed by its workspace and first real message", () => {
  const key = (messages, workspace) => new History({ messages, workspace }).key;
  expect(key([assistant("Hello"), user(transient("Mind")), user("Go"), user("More")])).toBe(key([user("Go")]));
  expect(new Set([key([user("Go")]), key([user("Stop")]), key([user("Go")], "/a"), key([assistant("Go")])]).size).toBe(
    4,
  );
});

test("a slice holds the notes that follow its messages, and no empty reply", () => {
  const [one, two, three, early, late] = [
    user("1"),
    assistant("2"),
    user("3"),
    note("early"),
    assistant("", transient("late")),
  ];
  const history = new History({ messages: [one, early, assistant(" "), two, late, three] });
  expect(history.length).toBe(3);
  expect(history.slice(0)).toEqual([one, early, two, late, three]);
  expect([history.slice(0, 1), history.slice(1, 2), history.slice(2), history.slice(3)]).toEqual([
    [one, early],
    [two, late],
    [three],
    [],
  ]);
});

test("notes reach a new agent, but not the one that did the work", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], answers());
  await rig.send([note("[ran ls]"), user("More")], answers());
  expect(rig.run.prompt.text).toBe("More");
  await rig.core.forget("session");
  await rig.send([user("Again")], answers());
  expect(readPrompt(rig.run.prompt).entries).toContainEqual(["note", "[ran ls]"]);
});

const LONG = "word ".repeat(30);

test.each([
  ["lacks its last words", LONG, [assistant(LONG.slice(0, 70))], "catch-up"],
  ["is spaced anew", "One two", [assistant("One\n\ntwo")], "catch-up"],
  ["follows reasoning", "One", [assistant("Hm", "One")], "catch-up"],
  ["was blank, and another follows", " ", [assistant("Other")], "catch-up"],
  ["was replaced", LONG, [assistant("Other")], "rebuild"],
])("an aborted reply that %s", async (_name, said, stored, action) => {
  const rig = new Rig({ isCodingTool: true });
  const step = await rig.begin(user("Go"));
  await rig.play(says(said));
  step.controller.abort();
  await rig.send([...stored, user("More")], answers());
  expect(rig.actions).toEqual(["start", action]);
});

test("a history that ends with Cursor's own reply asks it to go on", async () => {
  const rig = new Rig();
  await rig.send([user("Go")], answers());
  await rig.send([], answers());
  expect([rig.actions, rig.run.prompt.text]).toEqual([["start", "follow-up"], expect.stringMatching(/go on/i)]);
});
