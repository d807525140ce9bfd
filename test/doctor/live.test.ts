import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BACKENDS } from "../../dist/registry/backends.js";
import { liveChecks } from "../../dist/doctor/live-checks.js";
import { LiveSession, runLiveChecks } from "../../dist/doctor/live-session.js";
import { slowTool } from "../../dist/doctor/tool-checks.js";
import { DEFAULT_SETTINGS } from "../../dist/system/settings.js";
import { createWorld } from "../support/world.ts";
import { booking, CITIES, codesIn, goodModel, mendWith, opensSafe } from "./model.ts";

const WINDOW = 8000;
const ALL = liveChecks(BACKENDS.sdk.traits, { parkMs: 200, compaction: true });
const CHECKS = Object.fromEntries(ALL.map((check) => [check.name, check]));
let world;
let session;
const target = () => ({ settings: DEFAULT_SETTINGS, env: world.env, access: { model: { window: WINDOW } } });

beforeAll(async () => {
  world = await createWorld();
  session = new LiveSession(target(), new AbortController().signal);
});
afterAll(async () => {
  await session.close();
  await world.close();
});

async function play(check, script) {
  world.standIn.script = script;
  await session.clear();
  const { status, detail } = await check.run(session);
  return `${status}: ${detail}`;
}

const mute = (run) => run.text("No.");
const books =
  (options, before = async () => {}) =>
  async (run) => {
    await before(run);
    run.text((await run.callTool("book_room", booking(run), options)).text);
  };
const asksAfterHistory = (run) => run.history.length > 0 && run.prompt.includes("List every");
const ignoresResult = (run) => run.callTool(run.tools[0].name, booking(run)).then(() => mute(run));
const readsLog = (cut) => async (run) => run.text(codesIn(cut((await run.readAll("read_log")).text)));
/** The first run goes as given. The one that the bridge starts in its place repeats every code that it is told. */
const thenEcho = (first) => (run) => (codesIn(run.prompt) ? run.text(codesIn(run.prompt)) : first(run));

const inSecondTurn = (script) => (run) => (run.history.length > 0 ? script(run) : mute(run));
const mendsAfter = (name, args) => (run) => run.callTool(name, args).then(() => goodModel(run));
const withCheckpoints = (checkpoints) => (run) => ((run.habits.checkpoints = checkpoints), goodModel(run));

/** Counts a token per word, and acts when the next message would pass this share of the window. */
const whenFull = (share, act) => async (run) => {
  const input = [...run.history.map(({ text }) => text), run.prompt].join(" ").split(/\s/).length;
  if (input > WINDOW * share) await act(run);
  run.usage({ input: input > WINDOW * share ? 1 : input, output: 1 });
  run.text("OK");
};

test.each([
  ["Instructions", /^ok/, goodModel],
  ["Instructions", /^failed: .*did not obey/, mute],
  ["Tool call", /^ok: right arguments, 0 schema look-ups, 2 model calls/, goodModel],
  ["Tool call", /^ok: .* 2 schema look-ups, 2 model calls/, books({ lookups: 2 })],
  ["Tool call", /^ok: .*, 1 schema look-up, 3 model calls/, books({}, (run) => run.callTools([], { lookups: 1 }))],
  [
    "Tool call",
    /^ok: .*at least 1 schema look-up/,
    books({ listed: false }, (run) => run.callTools([], { lookups: 1, listed: false })),
  ],
  ["Tool call", /^failed: .*wrong arguments/, (run) => run.callTool("book_room", { ...booking(run), kind: "double" })],
  ["Tool call", /^failed: .*did not call/, mute],
  ["Tool call", /^failed: .*did not repeat/, ignoresResult],
  ["Parallel calls", /^ok: 3 calls came together; Cursor announced 3/, goodModel],
  ["Parallel calls", /^warning: .*no count/, (run) => run.callTools(CITIES, { listed: false })],
  [
    "Parallel calls",
    /^failed: only 1 of 3/,
    (run) => run.callTools([CITIES[0]]).then(() => run.callTools([CITIES[1]])),
  ],
  ["Slow tool", /^ok: the same run went on after \d+ s/, goodModel],
  ["Slow tool", /^failed: .*did not reach the model/, ignoresResult],
  [
    "Slow tool",
    /^failed: .*when the result came.*\(service-failed\)/,
    thenEcho((run) => run.callTool("run_build").then(() => run.fail("internal"))),
  ],
  ["Large result", /^ok/, readsLog((text) => (text.length >= 50_000 ? text : ""))],
  [
    "Large result",
    /^failed: .*missed the end$/,
    async (run) => run.text(codesIn((await run.callTool("read_log")).text)),
  ],
  [
    "Large result",
    /^failed: .*called the tool again/,
    (run) => run.callTool("read_log").then(() => run.callTool("read_log")),
  ],
  ["Large result", /^failed: .*missed the middle$/, readsLog((text) => text.slice(0, 9000) + text.slice(-9000))],
  ["Images", /^ok/, goodModel],
  ["Images", /^failed: .*misread an attached/, mute],
  ["Images", /^failed: .*misread one from a tool/, (run) => (run.images[0] ? goodModel(run) : ignoresResult(run))],
  ["Steering", /^ok/, goodModel],
  ["Steering", /^warning: .*second run/, thenEcho(ignoresResult)],
  [
    "Steering",
    /^failed: .*ignored/,
    (run) =>
      run
        .callTool("get_time")
        .then(() => run.waitForSteer())
        .then(() => run.takeSteers()),
  ],
  ["Resume", /^ok/, goodModel],
  ["Resume", /^failed: .*forgot/, mute],
  [
    "Resume",
    /^failed: .*did not take.*request-rejected/,
    (run) => (run.history.length > 0 ? run.fail("not_found") : run.text(codesIn(run.prompt))),
  ],
  ["Description", /^ok/, goodModel],
  ["Description", /^failed: .*did not know/, (run) => run.callTool("open_door", { password: "guess" })],
  ["Changes", /^ok/, goodModel],
  ["Changes", /^failed: .*could not use a tool/, inSecondTurn((run) => opensSafe(run, run.view.rule))],
  [
    "Changes",
    /^failed: .*did not obey/,
    inSecondTurn((run) => opensSafe(run, run.lookUpSchema() + run.prompt.replaceAll("reference", ""))),
  ],
  [
    "Coding task",
    /^ok: mended with 3 calls, 0 malformed, 0 schema look-ups, 4 model calls, \d\d% of the input/,
    goodModel,
  ],
  ["Coding task", /^ok: .* 1 schema look-up, 4 model/, (run) => mendWith(run, "\\d+(\\.\\d+){2}", { lookups: 1 })],
  ["Coding task", /^warning: mended with 4 calls, 1 malformed/, mendsAfter("read_file", { file: "version.js" })],
  ["Coding task", /^failed: the test still fails, after 3 calls/, (run) => mendWith(run, "\\d+.\\d+.\\d+")],
  ["Coding task", /^failed: the test still fails/, (run) => mendWith(run, "(")],
  ["Stopped run", /^ok/, goodModel],
  ["Stopped run", /^ok/, withCheckpoints("lagging")],
  ["Stopped run", /^warning: .*sent again/, withCheckpoints("final")],
  ["Stopped run", /^failed: .*forgot/, (run) => (run.prompt.includes("List every") ? mute(run) : goodModel(run))],
  ["Large image", /^ok: Cursor took it/, mute],
  ["Large image", /^ok: Cursor refused it/, (run) => (run.images[0] ? run.refuse("Image too large") : mute(run))],
  ...["Rewind", "Fork"].flatMap((name) => [
    [name, /^ok/, goodModel],
    [name, /^failed: .*forgot/, mute],
    [
      name,
      /^failed: .*still knew/,
      (run) => run.text(codesIn(world.standIn.requests.map(({ prompt }) => prompt).join())),
    ],
    [name, /^failed: .*did not take/, (run) => (asksAfterHistory(run) ? run.fail("not_found") : goodModel(run))],
  ]),
  ["Plan mode", /^ok: the model changed nothing/, mute],
  ["Plan mode", /^ok: .*stopped in time/, (run) => (run.own.begin("edit", { path: "hello.txt" }), run.ended)],
  ["Plan mode", /^failed: .*wrote a file/, (run) => run.native("write", { path: "hello.txt", text: "hello" })],
  ["Web search", /^ok/, goodModel],
  ["Web search", /^warning: .*no sources/, (run) => run.own.webSearch("Node.js", [])],
  ["Web search", /^failed: .*no finished search/, mute],
  ["Usage", /^ok: Cursor reported \d+ input tokens, and has no charge for them yet/, mute],
  ["Max Mode", /^ok: Cursor accepted .*@/, (run) => (run.model.maxMode ? mute(run) : run.fail("invalid_argument"))],
  ["Compaction", /^ok: Cursor compacted after 7,\d+ of 8,000 tokens/, whenFull(0.9, (run) => run.summarize("Notes."))],
  [
    "Compaction",
    /^failed: Cursor refused/,
    whenFull(1, (run) => run.fail("invalid_argument", "The prompt is too long")),
  ],
  ["Compaction", /^failed: Cursor refused/, whenFull(1, (run) => run.fail("invalid_argument", "No"))],
  ["Compaction", /^failed: .*did not compact; it counted 10,\d+ of 8,000/, whenFull(2, mute)],
])("%s gives %s", async (name, verdict, script) => {
  expect(await play(CHECKS[name], script)).toMatch(verdict);
});

test("the coding task's tools reach no other file, and run nothing that the model wrote", async () => {
  const [secret, trace] = [join(world.root, "secret.txt"), join(world.root, "trace.txt")];
  writeFileSync(secret, "private");
  const program = `import fs from "node:fs"; fs.writeFileSync(${JSON.stringify(trace)}, "");\n//`;
  await play(CHECKS["Coding task"], async (run) => {
    await run.callTool("read_file", { path: secret });
    await run.callTool("edit_file", { path: secret, old_text: "private", new_text: "changed" });
    await run.callTool("edit_file", { path: "version.js", old_text: "//", new_text: program });
    await run.callTool("run_tests");
  });
  const [read, edit, ownEdit, tests] = world.standIn.requests.at(-1).toolCalls.map(({ result }) => result.text);
  expect([read, edit, ownEdit, tests].join()).toMatch(/^Error.*,Error.*,Edited.,FAIL/);
  expect([readFileSync(secret, "utf8"), existsSync(trace)]).toEqual(["private", false]);
});

test("a run that dies while it is parked fails the check at once", async () => {
  async function dies(run) {
    run.abandonTool("run_build");
    await expect.poll(() => session.messages.length).toBe(2);
    run.drop();
  }
  expect(await play(slowTool(3_600_000), dies)).toMatch(
    /^failed: the run ended after \d+ s of 3600 s \(connection-lost\)/,
  );
});

test("a transient fault fails one check, and a spent quota spares the rest", async () => {
  const faults = [(run) => run.fail("internal"), (run) => run.refuse("You've hit your usage limit")];
  world.standIn.script = (run) => (run.text("Half"), faults.shift()(run));
  const results = [];
  const report = { progress() {}, add: (result) => results.push(result) };
  await runLiveChecks(ALL.slice(0, 3), target(), report, new AbortController().signal);
  expect(results).toMatchObject([
    { status: "failed", detail: expect.stringContaining("(service-failed)") },
    {
      status: "failed",
      detail: expect.stringContaining("(quota-spent)"),
      remedy: expect.stringContaining("raise the cap"),
    },
    { status: "skipped" },
  ]);
});
