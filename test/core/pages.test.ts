// Large results reach the model a page at a time.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { firstPage, PageReader } from "../../src/core/pages.ts";
import { answers, assistant, calls, image, model, names, result, says, text, tool } from "./support/parts.ts";
import { toolCall, transient, user } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { pass, Rig } from "./support/rig.ts";

const READ_MORE = "anycursor_read_more";
const LOG = Array.from({ length: 6000 }, (_, n) => `line ${n} of the log\n`).join("");
const NOTE = /\n\n\[This result is cut [^\n]* (\{[^\n]*\})$/;
const argumentsIn = (page) => JSON.parse(/\{[^{]*\}$/.exec(page)[0]);
const readsMore = (id, input) => ({ type: "call", id, name: READ_MORE, input });
const readMore = (input, messages) => new PageReader(messages).read(input);
const lastAnswer = ({ run }) => run.told.at(-1).content[0].text;

function pagesOf(...parts) {
  const message = result("a", ...parts);
  const pages = [firstPage(message.content)[0].text];
  while (NOTE.test(pages.at(-1))) pages.push(readMore(argumentsIn(pages.at(-1)), [message]).content[0].text);
  return pages;
}
const joined = (pages) => pages.map((page) => page.replace(NOTE, "")).join("");

async function afterLargeResult(request, backend, ...added) {
  const rig = new Rig(request, backend);
  const [call] = (await rig.send([user("Go")], [calls("a")])).calls;
  return { rig, step: await rig.begin(result(call.id, LOG), ...added) };
}

test("a result of 40,000 bytes is passed on as it is, and one byte more is paged", () => {
  const content = [text("é".repeat(20_000)), image("A")];
  expect(firstPage(content)).toBe(content);
  expect(pagesOf(`${"é".repeat(20_000)}x`)).toHaveLength(2);
});

test("pages end at a line's end, and say how much is left", () => {
  const pages = pagesOf(LOG);
  expect([pages.length, joined(pages)]).toEqual([4, LOG]);
  for (const page of pages) expect(page.replace(NOTE, "")).toMatch(/^line \d+ [^]* of the log\n$/);
  expect(pages[0]).toContain(`${LOG.length - pages[0].replace(NOTE, "").length} of its ${LOG.length} bytes are left`);
});

test("parts that are too large only together are paged as one text, and images come with the first page", () => {
  const parts = ["a".repeat(30_000), image("A"), "b".repeat(30_000)];
  expect(joined(pagesOf(...parts))).toBe(`${"a".repeat(30_000)}\n\n${"b".repeat(30_000)}`);
  expect(firstPage(result("a", ...parts).content).slice(1)).toEqual([image("A")]);
});

test("any text comes through whole, in pages that Cursor shows", async () => {
  const run = fc.tuple(fc.constantFrom("x", "é", "語", "😀", "\n", "a😀\r\n"), fc.nat(30_000));
  const property = fc.asyncProperty(fc.array(run, { maxLength: 6 }), async (runs) => {
    const whole = runs.map(([piece, times]) => piece.repeat(times)).join("");
    const pages = pagesOf(whole);
    return joined(pages) === whole && pages.every((page) => Buffer.byteLength(page) <= 40_000);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a reminder inside a large result comes with its first page, and need not stay", () => {
  const [reminder, page] = firstPage([text(LOG), transient("Mind")]);
  expect([reminder.text, readMore(argumentsIn(page.text), [result("a", LOG)]).isError]).toEqual(["Mind", false]);
});

test("the model reads on within the run, and the host sees nothing of it", async () => {
  const { rig, step } = await afterLargeResult();
  const pages = [lastAnswer(rig)];
  while (NOTE.test(pages.at(-1))) {
    const id = `page-${pages.length}`;
    await rig.play(says("More."), names(id, READ_MORE), readsMore(id, argumentsIn(pages.at(-1))));
    pages.push(lastAnswer(rig));
  }
  await rig.play(...answers());
  expect([joined(pages), rig.runs.length, step.outcome]).toEqual([LOG, 1, "stop"]);
  expect(step.events.filter(({ type }) => type !== "text")).toEqual([]);
  expect(step.text).toBe("More.\n\nMore.\n\nMore.\n\nDone");
});

test("a page that is asked for beside a host's tool counts toward the batch", async () => {
  const { rig, step } = await afterLargeResult();
  rig.run.emit({ type: "calls-listed", count: 2 }, calls("b"), readsMore("c", argumentsIn(lastAnswer(rig))));
  await pass(0);
  expect([step.outcome, step.calls.length, rig.run.told.at(-1).id]).toEqual(["tool-calls", 1, "c"]);
});

test("a later turn can read on, until the host drops the result", async () => {
  const { rig } = await afterLargeResult();
  const input = argumentsIn(lastAnswer(rig));
  await rig.play(...answers());
  await rig.send([assistant("Done"), user("And the rest?")], [readsMore("b", input), ...answers()]);
  expect(lastAnswer(rig)).toBe(pagesOf(LOG)[1]);
  rig.messages = rig.messages.with(2, result(rig.messages[2].callId, "[pruned]"));
  await rig.send([user("Again")], [readsMore("c", input), ...answers()]);
  expect(rig.run.told).toMatchObject([{ isError: true, content: [{ text: expect.stringMatching(/tool again/) }] }]);
});

test.for([null, {}, { offset: -1 }, { offset: 0.5 }, { offset: 1e9 }, { id: "other" }])(
  "arguments that name no page get an error for the model: %j",
  (change) => {
    const input = change && Object.keys(change).length > 0 ? { ...argumentsIn(pagesOf(LOG)[0]), ...change } : change;
    expect(readMore(input, [result("a", LOG)]).isError).toBe(true);
  },
);

test("an offset in the middle of a character, or given as text, loses nothing", () => {
  const whole = "😀".repeat(11_000);
  const { id } = argumentsIn(pagesOf(whole)[0]);
  expect(readMore({ id, offset: "43998" }, [result("a", whole)]).content).toEqual([text("😀")]);
});

test("a reminder that comes with a result counts toward the limit", async () => {
  const { rig } = await afterLargeResult({}, {}, user(transient("r".repeat(5000))));
  const [reminder, page] = rig.run.told[0].content;
  expect([reminder.text.length, reminder.text.length + page.text.length < 40_000]).toEqual([5000, true]);
});

test("a transcript holds a large result whole, and one that was shortened can be read on", async () => {
  const history = [user("Go"), assistant(toolCall("a")), result("a", LOG)];
  const roomy = new Rig();
  await roomy.send(history, answers());
  expect(readPrompt(roomy.run.prompt).entries.at(-1)[1]).toBe(LOG);

  const rig = new Rig({ model: model(10_000) });
  await rig.begin(...history);
  await rig.play(readsMore("b", argumentsIn(readPrompt(rig.run.prompt).entries.at(-1)[1])));
  expect(lastAnswer(rig).slice(0, 100)).toBe(LOG.slice(300, 400));
});

test("the tool is offered beside the host's, and is no part of an agent's binding", async () => {
  const seen = [];
  const constraintsOn = ({ tools }) => {
    seen.push(tools);
    return {};
  };
  const rig = new Rig({}, { constraintsOn });
  await rig.send([user("Go")], answers());
  expect([rig.run.tools.map(({ name }) => name), seen]).toEqual([["read", READ_MORE], [[tool("read")]]]);
});

test("a host's tool of the same name is refused", async () => {
  const step = await new Rig({ tools: [tool(READ_MORE)] }).send([user("Go")]);
  expect(step.last.error).toMatchObject({ code: "invalid-request", message: expect.stringMatching(/reserved/) });
});
