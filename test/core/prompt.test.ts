// What Cursor is sent when history is restated, and what gives way when that does not fit.
import { expect, test } from "vitest";
import { composePrompt } from "../../src/core/prompt.ts";
import { estimateRequest, estimateTokens, roomForHistory } from "../../src/contract/tokens.ts";
import { answers, assistant, image, model, CURSOR_TOOLS, result, says, tool } from "./support/parts.ts";
import { fails, toolCall, transient, user } from "./support/parts.ts";
import { finishes, uses } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { Rig } from "./support/rig.ts";

const compose = (messages, options) =>
  composePrompt(messages, { kind: "rebuild", firstUnsent: 0, room: 1e5, ...options });
const outputsOf = (prompt) =>
  readPrompt(prompt).entries.flatMap(([heading, text]) => (/^result/.test(heading) ? text : []));
const afterTools = (...outputs) => [
  user("Go"),
  ...outputs.flatMap((parts, n) => [assistant(toolCall(`c${n}`)), result(`c${n}`, ...[parts].flat())]),
];

test("new messages are sent as they are, with their images and whatever their size", () => {
  const long = "x".repeat(10_000);
  expect(compose([user("One", image("A"), "Two"), user(long)], { room: 1 })).toEqual({
    text: `One\n\nTwo\n\n${long}`,
    images: [image("A")],
  });
});

test("a prompt is never empty, and an image alone is not taken for a request to go on", () => {
  const [imageOnly, nothingNew] = [compose([user(image("A"))]).text, readPrompt(compose(afterTools("ok"))).fresh];
  expect(imageOnly).toMatch(/attachment/);
  expect(nothingNew).toMatch(/go on/i);
});

test("the record tells who said what, and how each call ended", () => {
  const prompt = compose([
    user("Look"),
    assistant(
      "Looking",
      transient("[ran ls]"),
      toolCall("a", { path: "x" }),
      toolCall("b", "raw"),
      toolCall("c", null),
    ),
    result("a", "one", "two"),
    { ...result("b", "denied"), isError: true },
    user("And now?"),
  ]);
  expect(readPrompt(prompt)).toMatchObject({
    label: expect.stringMatching(/do not run them again/),
    entries: [
      ["user", "Look"],
      ["assistant", "Looking"],
      ["note", "[ran ls]"],
      ["call a of tool read", '{"path":"x"}'],
      ["call b of tool read", "raw"],
      [expect.stringMatching(/^call c .*interrupted/), "{}"],
      ["result of call a", "one\n\ntwo"],
      ["error from call b", "denied"],
    ],
    fresh: "And now?",
  });
  expect(prompt.images).toEqual([]);
});

test("restated images are attached in order, and numbered where they stood", () => {
  const prompt = compose([user("See", image("A")), result("a", "Shot", image("B")), user(image("C"))]);
  expect(prompt.images.map(({ data }) => data)).toEqual(["A", "B", "C"]);
  expect(readPrompt(prompt).entries.map(([, text]) => text)).toEqual([
    "See\n[attached image 1]",
    "Shot\n[attached image 2]",
  ]);
});

test("a catch-up restates the message of a failed turn, and asks only the new one", async () => {
  const rig = new Rig();
  await rig.send([user("First")], answers());
  await rig.send([user("Second")], [says("Half"), fails("stalled")]);
  await rig.send([user("Third")], answers());
  expect(readPrompt(rig.run.prompt)).toEqual({
    label: expect.stringMatching(/may already have/),
    entries: [["user", "Second"]],
    fresh: "Third",
  });
});

test("a failed turn's message that is sent again is asked again", async () => {
  const rig = new Rig();
  await rig.send([user("First")], [says("Half"), fails("stalled")]);
  await rig.send([], answers());
  expect([rig.actions[1], rig.run.prompt.text]).toEqual(["catch-up", "First"]);
});

test.for([undefined, CURSOR_TOOLS])(
  "only with its own tools is Cursor told to check the project first: %o",
  async (cursorTools) => {
    const rig = new Rig({ cursorTools });
    await rig.send([user("Go"), assistant("Gone"), user("Again")], answers());
    const { label } = readPrompt(rig.run.prompt);
    expect(label).toMatch(/conversation so far/);
    expect(/check the state of the project/.test(label)).toBe(cursorTools !== undefined);
  },
);

test("tool output is shortened oldest first, visibly, and no further than needed", () => {
  const [small, a, b, c] = ["s".repeat(600), "a".repeat(4000), "b".repeat(4000), "c".repeat(4000)];
  const shortened = (letter) => expect.stringMatching(new RegExp(`^${letter}{300}\\n\\[.* 3700 characters .*\\]$`));
  const within = (room) => outputsOf(compose(afterTools(small, a, b, c), { room }));
  expect(within(3300)).toEqual([small, a, b, c]);
  expect(within(3200)).toEqual([small, shortened("a"), b, c]);
  expect(within(2300)).toEqual([small, shortened("a"), shortened("b"), c]);
  expect(within(600)).toEqual([small, shortened("a"), shortened("b"), shortened("c")]);
  expect(() => within(500)).toThrow(expect.objectContaining({ code: "context-overflow" }));
});

test("a tool's images give way before the user's", () => {
  const messages = [user(image("mine")), ...afterTools(["Shot", image("old")], ["Shot", image("new")])];
  const prompt = compose(messages, { room: 3200 });
  expect(prompt.images.map(({ data }) => data)).toEqual(["mine", "new"]);
  expect(outputsOf(prompt)[0]).toMatch(/1 images left out/);
});

test("shortening never leaves half a character", () => {
  expect(compose(afterTools(`x${"😀".repeat(2000)}`), { room: 500 }).text.isWellFormed()).toBe(true);
});

test.for([user, assistant])("what was said is never shortened: the host is told to compact (%#)", async (speaker) => {
  const rig = new Rig({ model: model(1000) });
  const step = await rig.send([speaker("x".repeat(4000)), assistant("Yes"), user("Next")]);
  expect([step.outcome, rig.runs.length, rig.store.entries.size]).toEqual(["context-overflow", 0, 0]);
});

test("history may take 80% of the window, less the instructions and tools", () => {
  const tools = [{ ...tool("read"), description: "d".repeat(4000) }];
  expect(roomForHistory({ model: model(10_000) })).toBe(7999);
  expect(roomForHistory({ model: model(10_000), instructions: "i".repeat(8000), tools })).toBeCloseTo(5000, -2);
});

test("sizes are estimated from bytes, and count every part of a request", () => {
  expect(["", "a", "abcd", "日本語語"].map(estimateTokens)).toEqual([0, 1, 1, 3]);
  const messages = [user("x".repeat(400), image("A".repeat(100_000)))];
  expect(estimateRequest({ messages })).toBe(1600);
  expect(estimateRequest({ messages, instructions: "i".repeat(400) })).toBe(1700);
  expect(estimateRequest({ messages, tools: [tool("t".repeat(4000))] })).toBeCloseTo(2600, -2);
  expect(estimateRequest({ messages: [assistant(toolCall("a", { body: "b".repeat(4000) }))] })).toBeCloseTo(1000, -2);
});

test("a rebuild takes at most half of the window, and the request stands at both ends", async () => {
  const rig = new Rig({ model: model(200_000) });
  const written = assistant(toolCall("w", { content: "w".repeat(4000) }));
  const past = [...afterTools(...Array(25).fill("o".repeat(30_000))), written, result("w", "Written")];
  await rig.send([...past, assistant("Read"), user("Now fix the bug")], answers());
  const { text } = rig.run.prompt;
  expect(Buffer.byteLength(text) / 3.5).toBeLessThan(101_000);
  expect([text.slice(0, 200), text.slice(-20)]).toEqual(Array(2).fill(expect.stringContaining("Now fix the bug")));
});

const LARGE = user("some words ".repeat(15_000));

test.each([
  ["far less than a restated history", [LARGE, assistant("Yes"), user("Next")], 15_000, "context-overflow"],
  ["far less than a new message", [LARGE], 15_000, "request-rejected"],
  ["about what was sent", [LARGE], 40_000, "stop"],
  ["no real count", [LARGE], 0, "stop"],
])("Cursor reports %s as the model's input", async (_name, messages, input, outcome) => {
  const step = await new Rig().send(messages, [says("Fine"), uses(1, { input }), finishes()]);
  expect(step.outcome).toBe(outcome);
});
