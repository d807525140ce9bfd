// Cursor's own tools: how they are shown, and that their work is never done twice.
import { expect, test } from "vitest";
import { CARD_ID_PREFIX, NOTE_START, noteOn, noticeCard } from "../../src/contract/cards.ts";
import { answers, calls, card, ends, fails, finishes, image, CURSOR_TOOLS, says } from "./support/parts.ts";
import { starts, thinks, user } from "./support/parts.ts";
import { Rig } from "./support/rig.ts";

const SHELL = { kind: "shell" };
const setUp = () => new Rig({ cursorTools: CURSOR_TOOLS });
const play = (...scripts) => setUp().send([user("Go")], ...scripts);

/** Each card as its state and the position at which its id first came. */
const pairing = (cards) => cards.map(({ id, state }) => `${state} ${cards.findIndex((other) => other.id === id)}`);

test("a tool's start and end share one id of ours, however often the start is reported", async () => {
  const step = await play([starts("a"), starts("b"), starts("a"), ends("b"), ends("a", { output: "A" }), finishes()]);
  expect(pairing(step.cards)).toEqual(["running 0", "running 1", "done 1", "done 0"]);
  expect(step.events.at(-1)).toEqual({
    type: "activity",
    kind: "card",
    text: "Cursor read: a.txt",
    card: card("a", "done", { output: "A", id: expect.stringMatching(/^card_[\w-]{12}$/) }),
  });
});

test("an end under another id closes the running tool of that name and subject, and no other", async () => {
  const same = { subject: "same" };
  const running = [starts("a"), starts("b", { ...same, tool: "grep" }), starts("c", same), starts("d", same)];
  const step = await play([...running, ends("d", same), ends("x", same), ends("y"), ends("a"), ends("b"), finishes()]);
  expect(pairing(step.cards).slice(4)).toEqual(["done 3", "done 2", "done 6", "done 0", "done 1"]);
});

test.each([
  [finishes(), "missing completion"],
  [fails("stalled"), "run failed"],
])("a tool left running is closed as failed (%#)", async (ending, reason) => {
  const step = await play([starts("a"), ending]);
  expect(pairing(step.cards)).toEqual(["running 0", "failed 0"]);
  expect(step.cards[1].output).toBe(`Cursor read did not complete: ${reason}`);
  expect(step.cards[1].interruption).toBe(reason);
});

test("an abort closes the running tools", async () => {
  const rig = setUp();
  const step = await rig.begin(user("Go"));
  await rig.play(starts("a"));
  step.controller.abort();
  await rig.play();
  expect([pairing(step.cards), step.outcome]).toEqual([["running 0", "failed 0"], "aborted"]);
  expect(step.cards[1].output).toMatch(/aborted$/);
});

test("a tool that ends while the run is parked is closed in the next step", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [starts("a"), calls("b")]);
  rig.run.emit(ends("a"));
  const second = await rig.send(first.results, answers());
  expect(pairing([...first.cards, ...second.cards])).toEqual(["running 0", "done 0"]);
});

test("a tool is closed once, though the run's failure is read in two steps", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [starts("a", SHELL), calls("b"), fails("stalled")]);
  const second = await rig.send(first.results);
  expect([pairing(first.cards), second.cards]).toEqual([["running 0", "failed 0"], []]);
  expect([first.outcome, second.outcome]).toEqual(["tool-calls", "work-interrupted"]);
});

test("tools that come to light at the end follow the answer", async () => {
  const step = await play([says("Found"), finishes({ lateCards: [card("a", "done"), card("b", "done")] })]);
  expect(step.events.map((event) => event.delta ?? event.card.subject)).toEqual(["Found", "a.txt", "b.txt"]);
});

test("text on either side of a card makes two paragraphs, and the reply is still recognised", async () => {
  const rig = setUp();
  const script = [thinks("Hm"), ends("a"), says("One"), ends("b"), thinks("So"), says("Two"), says("!"), finishes()];
  const step = await rig.send([user("Go")], script);
  expect(step.events.flatMap(({ delta }) => delta ?? [])).toEqual(["Hm", "One", "So", "\n\nTwo", "!"]);
  await rig.send([user("More")], answers());
  expect(rig.actions).toEqual(["start", "follow-up"]);
});

test.for(["read", "ls", "glob", "grep", "code-search", "web-search", "web-fetch", "todos", "plan"])(
  "a failure after %s is left for the host to retry",
  async (kind) => {
    expect((await play([ends("a", { kind }), fails("connection-lost")])).outcome).toBe("connection-lost");
  },
);

test.for(["shell", "edit", "write", "delete", "subagent", "mcp", "other"])(
  "a failure after %s has started is retried by nobody",
  async (kind) => {
    const failure = fails("connection-lost");
    const { error } = (await play([starts("a", { kind }), ends("b"), failure])).last;
    expect(error).toMatchObject({ code: "work-interrupted", retryable: false, cause: failure.error });
    expect(error.message).toContain(failure.error.problem);
    expect(error.remedy).toMatch(/^Look at what it did/);
  },
);

test("such a failure keeps the advice for a cause that will not pass", async () => {
  const failure = fails("quota-spent");
  const { error } = (await play([ends("a", SHELL), failure])).last;
  expect(error.remedy).toContain(`${failure.error.remedy} Look at what it did`);
});

test("a change in an earlier step of the turn forbids a retry too, until the turn is over", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [ends("a", SHELL), calls("b")]);
  expect((await rig.send(first.results, [fails("connection-lost")])).outcome).toBe("work-interrupted");
  expect((await rig.send([user("Go on")], [fails("connection-lost")], answers())).outcome).toBe("stop");
});

test("a run that changed something and died while parked is not started anew", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [calls("b")]);
  rig.run.emit(ends("a", SHELL), fails("connection-lost"));
  const second = await rig.send(first.results);
  expect([second.outcome, pairing(second.cards), rig.runs.length]).toEqual(["work-interrupted", ["done 0"], 1]);
});

test("a run that only looked and died while parked is caught up", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [ends("a"), calls("b")]);
  rig.run.emit(fails("quota-spent"));
  expect((await rig.send(first.results, answers())).outcome).toBe("stop");
});

test("a run that takes over in mid-turn inherits the ban on retries", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [ends("a", SHELL), calls("b")]);
  const second = await rig.send([...first.results, user(image("A"))], [fails("connection-lost")]);
  expect([rig.actions, second.outcome]).toEqual([["start", "catch-up"], "work-interrupted"]);
});

test("a run that is replaced in mid-turn still shows what it did, and closes its cards", async () => {
  const rig = setUp();
  const first = await rig.send([user("Go")], [starts("a", SHELL), calls("b")]);
  rig.run.emit(says("Unread"), ends("c", { kind: "edit" }));
  const second = await rig.send([...first.results, user(image("A"))], answers());
  expect([pairing([...first.cards, ...second.cards]), second.text]).toEqual([
    ["running 0", "done 1", "failed 0"],
    "Done",
  ]);
});

test.each([
  ["other", "work-interrupted"],
  ["web-fetch", "connection-lost"],
])("after a tool of kind %s came to light at a run's end, the next run's failure is %s", async (kind, code) => {
  const ending = finishes({ untakenSteers: ["Also"], lateCards: [card("a", "done", { kind })] });
  expect((await play([ending], [fails("connection-lost")])).outcome).toBe(code);
});

test("a note on a tool is one short line of whole characters", () => {
  const note = (fields) => noteOn(card("a", "done", fields)).replace(NOTE_START, "[");
  expect(noteOn(card("a", "done"))).toMatch(/^\[.*Cursor.* read: a\.txt\]$/);
  expect(note({ subject: "" })).toBe("[read]");
  expect(note({ state: "failed", output: " No\n\n such file\n" })).toBe("[read: a.txt (failed) → No such file]");
  expect(note({ subject: "s".repeat(200) })).toBe(`[read: ${"s".repeat(200)}]`);
  expect(note({ subject: "s".repeat(201) })).toBe(`[read: ${"s".repeat(200)}…]`);
  expect(note({ output: `x${"😀".repeat(200)}` }).isWellFormed()).toBe(true);
});

test("a notice is a finished card that a host can tell from a call", () => {
  const { card: shown, text } = noticeCard("Take care");
  expect(shown).toMatchObject({ kind: "other", subject: "Take care", state: "done", output: "" });
  expect([shown.id.startsWith(CARD_ID_PREFIX), text]).toEqual([true, "Cursor notice: Take care"]);
});
