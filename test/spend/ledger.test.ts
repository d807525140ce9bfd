// The ledger's files, and the budget's view of them, with no run.
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { Budget } from "../../src/spend/budget.ts";
import { formatSpend } from "../../src/spend/format.ts";
import { Meter } from "../../src/spend/meter.ts";
import { reportTurns } from "../../src/spend/report.ts";
import { describeToday, latestCall, spendOfSession, spendToday } from "../../src/spend/summary.ts";
import { TodaysSpend } from "../../src/spend/today.ts";
import { dayOf, fileOfDay } from "../../src/spend/ledger.ts";
import { recordCall } from "../../src/spend/ledger-totals.ts";
import { filesUnder, writeFiles } from "../support/world.ts";
import { call, scratchHome, setBudget } from "./support.ts";

const COMPOSER = { id: "composer-2.5", params: [] };
const setClock = (...date) => vi.useFakeTimers({ toFake: ["Date"], now: new Date(...date) });
const todaysFile = ({ usage }) => fileOfDay(usage, dayOf(new Date()));
afterEach(() => vi.useRealTimers());

test("the stored samples open: ledger lines, a session's costs and the warnings given", () => {
  setClock(2026, 11, 26, 12);
  const home = scratchHome();
  const { paths, env } = home;
  cpSync(join(import.meta.dirname, "sample-v1"), dirname(paths.usage), { recursive: true });
  expect(spendToday(paths, {})).toMatchObject({ dollars: 0.875, unpricedCalls: 1, estimatedCalls: 1 });
  expect(spendOfSession(paths, "ses_1")).toEqual({ dollars: 0.75, unpricedCalls: 1 });
  expect(reportTurns(paths.usage, "2026-01-01", 5)).toMatchObject({
    unreadable: 0,
    callsWithoutTurn: 1,
    rows: [{ labels: { client: "pi", project: "/home/sam/shop", resends: [{ action: "rebuild" }] } }],
  });
  setBudget(home, 1);
  expect(["pi", "opencode"].map((client) => new Budget({}, env).takeWarnings("composer-2.5", client).length)).toEqual([
    0, 1,
  ]);
});

test("the second version's samples open, and the open call of a dead process gets its one line", () => {
  setClock(2026, 11, 31, 12);
  const { paths, env } = scratchHome();
  cpSync(join(import.meta.dirname, "sample-v2"), dirname(paths.usage), { recursive: true });
  const expectWhole = () => {
    expect(spendToday(paths, {})).toMatchObject({ includedDollars: 0.25, paidDollars: 0.5, estimatedCalls: 1 });
    expect(spendOfSession(paths, "ses_1").dollars).toBe(0.75);
    expect(reportTurns(paths.usage, "", 5).rows.map(({ labels }) => labels.askedFor)).toEqual([
      "claude-fable-5",
      undefined,
    ]);
  };
  expectWhole();
  for (const _ of [1, 2]) new Meter(paths.usage, new Budget({}, env), () => {}).update({}, [], []);
  expectWhole();
  expect(filesUnder(`${paths.usage}-open`)).toEqual([]);
});

test("today's total counts each line once, wherever a read falls in another process's write", () => {
  const { paths } = scratchHome();
  const lines = [0.5, undefined, 0.25].map(
    (cost) => `\n${JSON.stringify({ version: 1, ...call({ cost, project: "/é日" }) })}`,
  );
  const bytes = Buffer.from(`${lines[0]}\n{"version":1,"mod${lines[1]}\n{"version":2,"cost":9}${lines[2]}`);
  recordCall(paths.usage, call());
  for (let cut = 0; cut <= bytes.length; cut++) {
    const today = new TodaysSpend(paths.usage);
    writeFileSync(todaysFile(paths), bytes.subarray(0, cut));
    today.read();
    appendFileSync(todaysFile(paths), bytes.subarray(cut));
    expect([today.read(), today.read()]).toMatchObject(Array(2).fill({ dollars: 0.75, unpricedCalls: 1 }));
  }
});

test("a file that an editor has saved with a byte-order mark and CRLF reads the same, and a deleted one as empty", () => {
  const { paths } = scratchHome();
  const today = new TodaysSpend(paths.usage);
  for (const cost of [0.5, 0.25]) recordCall(paths.usage, call({ cost }));
  const saved = `\uFEFF${readFileSync(todaysFile(paths), "utf8").trim().replaceAll("\n", "\r\n")}\r\n`;
  writeFileSync(todaysFile(paths), saved);
  expect(today.read().dollars).toBe(0.75);
  rmSync(todaysFile(paths));
  expect(today.read().dollars).toBe(0);
  recordCall(paths.usage, call({ cost: 2 }));
  expect(today.read().dollars).toBe(2);
});

test("at midnight the budget and its warning start afresh, while a session and a turn go on", () => {
  setClock(2026, 5, 1, 23, 59, 59);
  const home = scratchHome();
  const { paths, env } = home;
  setBudget(home, 1);
  const budget = new Budget({}, env);
  const line = call({ session: "../s", turn: "t", purpose: "turn", cost: 0.1 });
  // Ten dimes are 0.9999999999999999 in binary.
  for (let dime = 0; dime < 10; dime++) recordCall(paths.usage, line);
  expect(budget.refusal("composer-2.5")).toMatchObject({ code: "budget-spent", retryable: false });
  expect(budget.takeWarnings("composer-2.5")).toHaveLength(1);
  expect(describeToday(paths, { budget: 1 })[1]).toContain("all spent");

  setClock(2026, 5, 2, 0, 0, 1);
  expect([budget.refusal("composer-2.5"), budget.takeWarnings("composer-2.5")]).toEqual([undefined, []]);
  recordCall(paths.usage, { ...line, cost: 0.8, input: 7 });
  recordCall(paths.usage, call({ session: "../s", turn: "t2", purpose: "title", cost: 0 }));
  expect(budget.takeWarnings("composer-2.5")).toEqual([expect.stringMatching(/^80% .*\$0\.8000 of \$1\.00/)]);
  expect(formatSpend(spendOfSession(paths, "../s"))).toBe("$1.80");
  expect(latestCall(paths, "../s")).toMatchObject({ input: 7 });
  expect(reportTurns(paths.usage, "", 2).rows.map(({ tally }) => tally.totals.calls)).toEqual([11, 1]);

  const [sessionFile] = filesUnder(`${paths.usage}-by-session`);
  appendFileSync(sessionFile, '\n{"version":1,"cost":9');
  recordCall(paths.usage, line);
  expect(formatSpend(spendOfSession(paths, "../s"))).toBe("$1.90");
});

test("each client is warned once, also after a restart, and again when the budget has changed", () => {
  const home = scratchHome();
  const admit = (request) =>
    new Meter(home.paths.usage, new Budget({}, home.env), () => {}).admit({ model: COMPOSER, ...request });
  const auto = { client: "pi", model: { id: "default", params: [] } };
  recordCall(home.paths.usage, call({ cost: 0.79 }));
  expect(admit(auto)).toEqual([]);

  setBudget(home, 1);
  expect(admit({ client: "pi" })).toEqual([]);
  expect([admit(auto), admit(auto)]).toEqual([[expect.stringContaining("Auto has no known price")], []]);
  recordCall(home.paths.usage, call({ cost: 0.01 }));
  const unseen = [{ purpose: "title" }, { purpose: "side-request" }, { purpose: "summary" }];
  expect(unseen.flatMap((request) => admit({ client: "pi", ...request }))).toEqual([]);
  expect(["pi", "pi", "claude", "claude"].map((client) => admit({ client }).length)).toEqual([1, 0, 1, 0]);
  setBudget(home, 0.9);
  expect(admit({ client: "pi" })).toEqual([expect.stringContaining("88%")]);
});

test("a slip in the settings file does not lift the cap, and the refusal names the place that sets it", () => {
  const home = scratchHome();
  setBudget(home, 0);
  const budget = new Budget({ budget: 0 }, home.env);
  expect(budget.refusal("composer-2.5").remedy).toContain(home.paths.settings);
  for (const text of ['{ "budget": "$20" }', '{ "budget": 20']) {
    writeFileSync(home.paths.settings, text);
    expect(budget.refusal("composer-2.5").remedy).toContain("only once the settings are valid");
    expect(new Budget({ budget: 0 }, home.env).limits().budget).toBe(0);
  }
  setBudget(home, 20);
  expect(budget.refusal("composer-2.5")).toBeUndefined();
  expect(new Budget({}, { ...home.env, ANYCURSOR_BUDGET: "0" }).refusal("composer-2.5").remedy).toContain(
    "ANYCURSOR_BUDGET",
  );
  expect(
    new Budget({}, home.env, [{ source: "createBridge", values: { budget: 0 } }]).refusal("composer-2.5").remedy,
  ).toContain("createBridge");
  rmSync(home.paths.settings);
  expect(budget.limits().budget).toBeUndefined();
});

test("`paidBudget` stops paid and unknown models, and leaves the included ones working", () => {
  const home = scratchHome();
  const budget = new Budget({}, home.env);
  const refused = () => ["composer-2.5", "default", "gpt-5.5", "nova"].filter((model) => budget.refusal(model));
  setBudget(home, undefined, 0);
  expect(refused()).toEqual(["gpt-5.5", "nova"]);
  expect(budget.refusal("nova").message).toMatch(/forbids paid models: nova is one\. Included models.* still work/);

  setBudget(home, 10, 1);
  recordCall(home.paths.usage, call({ cost: 5 }));
  recordCall(home.paths.usage, call({ model: "gpt-5.5", cost: 0.9 }));
  expect([refused(), budget.takeWarnings("composer-2.5")]).toEqual([[], []]);
  expect(budget.takeWarnings("gpt-5.5")).toEqual([expect.stringMatching(/^90% of today's budget for paid models/)]);
  recordCall(home.paths.usage, call({ model: "gpt-5.5", cost: 0.1 }));
  expect(refused()).toEqual(["gpt-5.5", "nova"]);
  expect(budget.refusal("gpt-5.5").message).toMatch(
    /paid models is spent: \$1\.00 of \$1\.00.* still work.*`paidBudget`/,
  );
  expect(describeToday(home.paths, budget.limits())).toEqual([
    "Today: $6.00 at list prices ($5.00 included, $1.00 paid)",
    "Budget: $10.00 a day, 60% spent",
    "Budget: $1.00 a day for paid models, all spent, so they are refused",
  ]);
});

test.each([
  ["default", { budget: 2, paidBudget: 0 }],
  ["nova", { budget: 10, paidBudget: 10 }],
  ["claude-opus-5:fast", { budget: 30, paidBudget: 30 }],
])("a million tokens on %s, which has no known price, count toward the budgets as %j", (model, counted) => {
  const { paths } = scratchHome();
  for (const _ of Array(8)) recordCall(paths.usage, call({ model, input: 125_000, output: 0 }));
  expect(spendToday(paths, {})).toMatchObject({ dollars: 0, unpricedCalls: 8, counted });
});

test.each(["usage", "usage-open"])("while %s cannot be written, a budget refuses calls, and none is lost", (name) => {
  const home = scratchHome();
  writeFiles(dirname(home.paths.usage), { [name]: "a file in the folder's place" });
  const meter = new Meter(home.paths.usage, new Budget({}, home.env), () => {});
  expect(meter.admit({ model: COMPOSER })).toEqual([]);
  meter.record({ model: COMPOSER, usage: call({ input: 200_000, output: 0 }), covers: "call" });
  setBudget(home, 5);
  expect(() => meter.admit({ model: COMPOSER })).toThrow(/cannot write.*could not be counted/);
  rmSync(join(dirname(home.paths.usage), name));
  expect([meter.admit({ model: COMPOSER }), spendToday(home.paths, {}).dollars]).toEqual([[], 0.1]);
});
