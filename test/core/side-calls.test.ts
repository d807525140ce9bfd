// Titles and summaries, which go to throw-away agents.
import { expect, test } from "vitest";
import { estimateTokens } from "../../src/contract/tokens.ts";
import { answers, assistant, fails, finishes, image, model, says, thinks } from "./support/parts.ts";
import { usage, user, uses } from "./support/parts.ts";
import { readPrompt } from "./support/record.ts";
import { pass, Rig } from "./support/rig.ts";

const WINDOW = 10_000;
const ROOM = 8000;
const summariser = (window = WINDOW) =>
  new Rig({ purpose: "summary", model: model(window), tools: [], instructions: "Sum" });
const lines = (count) => Array.from({ length: count }, (_, n) => `${`line ${n} `.padEnd(99, ".")}\n`).join("");
const tagged = (conversation) => `Read this.<conversation>${conversation}</conversation>Now sum up.`;
const partOf = (run) => /<part>\n([^]*)\n<\/part>/.exec(run.prompt.text)?.[1];
const partsOf = (rig) => rig.runs.flatMap((run) => partOf(run) ?? []);
const takesNotes = (run, n) => answers(partOf(run) ? `note-${n}.` : "Summary");

/** Answers each run with what `respond` returns, until the step ends. */
async function summarise(rig, message, respond = takesNotes) {
  const step = await rig.begin(message);
  for (let n = 0; n < 40 && !step.outcome; n++) await rig.play(...respond(rig.run, n));
  return step;
}

test("an aside gets the history and no tools, shows only text and thinking, and leaves nothing behind", async () => {
  const rig = new Rig({ purpose: "aside" });
  const script = [{ type: "warning", text: "Left out" }, { type: "compacted" }, thinks("Hm"), ...answers("A title")];
  const step = await rig.send([user("Hi"), assistant("Hello"), user("Title?")], script);
  expect([step.events, step.outcome]).toEqual([[thinks("Hm"), says("A title")], "stop"]);
  expect(rig.run).toMatchObject({ agent: undefined, tools: [] });
  expect(readPrompt(rig.run.prompt)).toMatchObject({ label: expect.stringMatching(/so far/), fresh: "Title?" });
  expect(rig.store.entries.size).toBe(0);
});

test("an aside is retried only before any output, and only for a transient failure", async () => {
  const outcomeOf = async (...scripts) => (await new Rig({ purpose: "aside" }).send([user("Hi")], ...scripts)).outcome;
  expect(await outcomeOf([fails("connection-lost")], answers())).toBe("stop");
  expect(await outcomeOf([says("A"), fails("connection-lost")])).toBe("connection-lost");
  expect(await outcomeOf([fails("quota-spent")])).toBe("quota-spent");
});

test("an aside may be empty, and one that is too large fails unsent", async () => {
  const rig = new Rig({ purpose: "aside", model: model(WINDOW) });
  expect((await rig.send([user("Hi")], [finishes()])).outcome).toBe("stop");
  expect((await rig.send([assistant(lines(400)), user("Title?")])).outcome).toBe("context-overflow");
});

test("an aside's run is cancelled when the host aborts and reads no further, or just stops reading", async () => {
  for (const leave of [(controller) => controller.abort(), (_, events) => events.return()]) {
    const rig = new Rig({ purpose: "aside" });
    const controller = new AbortController();
    const events = rig.core.step({ ...rig.request, messages: [user("Hi")] }, controller.signal);
    void events.next();
    await pass(0);
    await rig.play(says("A"));
    expect(rig.run.isCancelled).toBe(false);
    await leave(controller, events);
    expect(rig.run.isCancelled).toBe(true);
  }
});

test("a summary that fits is one call", async () => {
  const rig = summariser();
  const step = await summarise(rig, user(tagged(lines(300))));
  expect([step.text, rig.runs.map(({ prompt }) => prompt.text)]).toEqual(["Summary", [tagged(lines(300))]]);
});

test("a larger one is read in whole lines, part by part, and the host's request is put to the notes", async () => {
  const rig = summariser();
  const step = await summarise(rig, user(tagged(lines(700)), image("A")), (run, n) => [uses(1), ...takesNotes(run, n)]);
  const parts = partsOf(rig);
  expect([parts.length, parts.join("")]).toEqual([3, lines(700)]);
  for (const part of parts) expect([estimateTokens(part) <= ROOM, part.at(-1)]).toEqual([true, "\n"]);
  expect(rig.runs[1].prompt.text).toMatch(/part 2 of 3/);
  expect(rig.run.prompt.text).toMatch(
    /^Read this.<conversation>\n.*1 of 3.*\nnote-0.\n\n.*\nnote-1.\n\n.*\nnote-2.\n<\/conversation>Now sum up.$/,
  );
  expect(rig.runs.map(({ instructions, prompt }) => [instructions, prompt.images.length])).toEqual([
    ...parts.map(() => [undefined, 0]),
    ["Sum", 1],
  ]);
  expect(step.text).toBe("Summary");
  expect(step.last).toEqual({ type: "end", reason: "stop", usage: usage(1), spend: usage(4) });
});

test("a history that comes as messages is summarised whatever its size", async () => {
  const rig = summariser();
  rig.messages = [user("Hi"), assistant(lines(700))];
  expect((await summarise(rig, user("Now sum up."))).text).toBe("Summary");
  expect(rig.run.prompt.text).toMatch(/note-0[^]*Now sum up\.$/);
});

test.each([
  ["no tags", lines(700)],
  ["tags that are only mentioned", `${lines(350)}<conversation></conversation>${lines(350)}`],
  ["only a closing tag", `${lines(700)}</conversation>`],
  ["only an opening tag", `<conversation>${lines(700)}`],
])("with %s, both ends are kept as the host's request and nothing is lost", async (_name, request) => {
  const rig = summariser();
  await summarise(rig, user(request));
  const { text } = rig.run.prompt;
  expect(text.slice(0, 4000) + partsOf(rig).join("") + text.slice(-4000)).toBe(request);
});

test("tags at the very start and end mark the conversation too", async () => {
  const rig = summariser();
  await summarise(rig, user(`<conversation>${lines(700)}end</conversation>`));
  expect([partsOf(rig).length, partsOf(rig).join("")]).toEqual([3, `${lines(700)}end`]);
});

test.for(["", "x"])("one long line is cut into full parts, never inside a character (%#)", async (offset) => {
  const rig = summariser();
  const conversation = `a\n${offset}${"😀".repeat(20_000)}`;
  await summarise(rig, user(tagged(conversation)));
  const parts = partsOf(rig);
  expect([parts.map((part) => part.isWellFormed()), parts.join("")]).toEqual([[true, true, true], conversation]);
});

test("a conversation that ends in half a character is still read to its end", async () => {
  const rig = summariser();
  const conversation = `${lines(400)}\ud83d`;
  const step = await summarise(rig, user(tagged(conversation)));
  expect([step.text, partsOf(rig).join("")]).toEqual(["Summary", conversation]);
});

test("notes that are too large are condensed again, but not for ever", async () => {
  const wordy = (runs) => (run, n) => (n < runs ? answers(lines(partOf(run).length / 100)) : takesNotes(run, n));
  const rig = summariser();
  expect((await summarise(rig, user(tagged(lines(400))), wordy(2))).text).toBe("Summary");
  expect(rig.runs.length).toBe(5);
  const endless = summariser();
  expect((await summarise(endless, user(tagged(lines(400))), wordy(40))).outcome).toBe("request-rejected");
  expect(endless.runs.length).toBe(8);
});

test("when Cursor's window proves smaller than thought, the parts are halved, down to a limit", async () => {
  const limitedTo = (tokens) => (run, n) =>
    estimateTokens(run.prompt.text) > tokens ? [fails("context-overflow")] : takesNotes(run, n);
  const rig = summariser(1_000_000);
  expect((await summarise(rig, user(tagged(lines(800))), limitedTo(6000))).text).toBe("Summary");
  const hopeless = summariser(1_000_000);
  expect((await summarise(hopeless, user(tagged(lines(800))), limitedTo(10))).outcome).toBe("context-overflow");
  expect(hopeless.runs.length).toBe(3);
});

test.each([
  ["another failure", [fails("quota-spent")], "quota-spent"],
  ["an overflow after output", [says("Half"), fails("context-overflow")], "context-overflow"],
  ["a blank answer, which would replace the history,", answers(" \n"), "service-failed"],
])("%s fails the summary", async (_name, script, code) => {
  expect((await summariser(1_000_000).send([user(tagged(lines(800)))], script)).outcome).toBe(code);
});

test("a summary that fails still reports what its notes cost", async () => {
  const step = await summariser().send([user(tagged(lines(700)))], [uses(1), ...answers()], [fails("quota-spent")]);
  expect(step.last).toMatchObject({ type: "failed", spend: usage(1) });
});

test("blank notes fail the summary rather than drop a part of the history", async () => {
  expect((await summariser().send([user(tagged(lines(700)))], answers(" "))).outcome).toBe("service-failed");
});

test.for([10, 700])("a summary of %i lines that is aborted ends as aborted, and asks nothing more", async (count) => {
  const rig = summariser();
  const step = await rig.begin(user(tagged(lines(count))));
  step.controller.abort();
  await pass(0);
  expect([step.outcome, rig.runs.map(({ isCancelled }) => isCancelled)]).toEqual(["aborted", [true]]);
});

test("notes are taken with the summary's own model and key", async () => {
  const rig = summariser();
  rig.request.apiKey = "key";
  await rig.begin(user(tagged(lines(700))));
  expect(rig.run).toMatchObject({
    model: model(WINDOW),
    apiKey: "key",
    prompt: { text: expect.stringMatching(/<part>/) },
  });
});
