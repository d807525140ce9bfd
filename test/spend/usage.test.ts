// `anycursor usage`, on a ledger written for the test.
import { join } from "node:path";
import { expect, test } from "vitest";
import { dayOf } from "../../src/spend/ledger.ts";
import { CLI, runCommand } from "../support/command.ts";
import { openTerminal } from "../support/terminal.ts";
import { worldForTest, writeFiles } from "../support/world.ts";
import { call, usageJson } from "./support.ts";

const TODAY = dayOf(new Date());
const YESTERDAY = dayOf(new Date(new Date().setHours(-12)));

async function worldWithLedger() {
  const world = await worldForTest();
  const time = new Date().toISOString();
  const shop = { time, client: "pi", project: join(world.home, "shop"), session: "s1", purpose: "turn" };
  const blog = { time, client: "claude", project: "/srv/blog\u001b[31m\nx", session: "s2", purpose: "turn", turn: "c" };
  const resent = { resent: true, action: "rebuild", reason: "the history differs from what Cursor was sent" };
  const days = {
    [dayOf(new Date(Date.now() - 40 * 86_400_000))]: [call({ cost: 64 })],
    [YESTERDAY]: [call({ cost: 0.25 })],
    [TODAY]: [
      call({ ...shop, turn: "a", action: "start", input: 1000, cost: 0.5 }),
      call({ ...shop, turn: "t", purpose: "title", cost: 0.01 }),
      call({ ...shop, turn: "a", action: "continue", input: 3000, cacheRead: 1000, cost: 0.5, estimated: true }),
      call({ ...blog, ...resent, model: "gpt-5.5", input: 9000, cost: 4 }),
      call({ ...blog, action: "continue", model: "default", input: 1000, cacheRead: 900 }),
    ],
  };
  for (const [day, lines] of Object.entries(days)) {
    const text = lines.map((line) => `\n${JSON.stringify({ version: 1, ...line })}`).join("");
    writeFiles(world.state, { [`usage/${day}.jsonl`]: text });
  }
  return world;
}

const printed = async (world, ...args) => (await runCommand(world, ["usage", ...args])).stdout;

test("each grouping holds every call, the most expensive first, and an older line counts as unknown", async () => {
  const world = await worldWithLedger();
  const rowsBy = async (field) =>
    (await usageJson(world, "--by", field)).map((row) => [row[field], row.calls, row.cost]);
  const ranked = (first, second) => [
    [first, 2, 4],
    [second, 3, 1.01],
    ["unknown", 1, 0.25],
  ];
  expect(await Promise.all(["day", "model", "client", "session", "project"].map(rowsBy))).toEqual([
    [
      [YESTERDAY, 1, 0.25],
      [TODAY, 5, 5.01],
    ],
    [
      ["gpt-5.5", 1, 4],
      ["composer-2.5", 4, 1.26],
      ["default", 1, undefined],
    ],
    ranked("claude", "pi"),
    ranked("s2", "s1"),
    ranked("/srv/blog\u001b[31m\nx", join(world.home, "shop")),
  ]);
  expect((await printed(world, "--by", "project", "--days", "1")).split("\n").slice(0, 4)).toEqual([
    "Project      Calls   Input  Cached  Output  Included   Paid",
    "/srv/blog x      2  10,000      9%      20         -  $4.00",
    `${join("~", "shop")}           3   4,100     24%      30    ~$1.01`,
    "Total            5  14,100     13%      50   ~$1.01*  $4.00",
  ]);
  expect((await runCommand(world, ["usage", "--by", "colour"])).stderr).toContain(
    "day, model, project, session, client",
  );
  expect(world.standIn.calls).toEqual([]);
});

test("a terminal gets a bar beside each row, and below the table are the two totals of the last week", async () => {
  const world = await worldWithLedger();
  const terminal = openTerminal(process.execPath, [CLI, "usage", "--by", "client"], {
    cwd: world.root,
    env: world.env,
  });
  await terminal.shows("not your bill");
  expect(terminal.screen()).toMatch(/^claude .* {2}█{10}\npi .* {2}██▋\nunknown .* {2}▋\nTotal .*\$4\.00$/m);

  expect(await printed(world, "--days", "50")).toMatch(
    /^Day +Model[^█]*In this table: \$69\.26\+ .*\nLast 7 days: \$5\.26\+ \(\$1\.26\+ included, \$4\.00 paid\)/,
  );
});

test("a session's row says whose it is, and a report can be narrowed and sorted by cost", async () => {
  const world = await worldWithLedger();
  expect(await printed(world, "--by", "session")).toMatch(/^s1 +pi +shop +\d\d-\d\d \d\d:\d\d +3 /m);
  const narrowed = [
    ["--project", world.home],
    ["--project", join(world.home, "sho")],
    ["--session", "s2"],
  ];
  expect(await Promise.all(narrowed.map((args) => usageJson(world, "--by", "client", ...args)))).toMatchObject([
    [{ client: "pi", calls: 3, estimatedCalls: 1, includedCost: 1.01, paidCost: 0 }],
    [],
    [{ client: "claude", calls: 2, includedCost: 0, paidCost: 4 }],
  ]);
  expect(await usageJson(world, "--turns", "2", "--sort", "cost")).toMatchObject([{ cost: 4 }, { cost: 1 }]);
});

test("--turns joins each turn's calls, and says why history was sent again", async () => {
  const world = await worldWithLedger();
  const lines = (await printed(world, "--turns"))
    .split("\n")
    .map((line) => line.replace(/^\d\d-\d\d \d\d:\d\d/, "").replace(/ +/g, " "));
  expect(lines.slice(1, 7)).toEqual([
    " pi shop turn composer-2.5 2 25% ~$1.00",
    " pi shop title composer-2.5 1 0% $0.0100",
    " claude blog x turn gpt-5.5, default 2 9% - $4.00",
    " The whole history was sent again, because the history differs from what Cursor was sent.",
    "",
    "Left out 1 call that an earlier release recorded without a turn.",
  ]);
  expect(await usageJson(world, "--turns", "1")).toMatchObject([
    { session: "s2", calls: 2, resends: [{ action: "rebuild" }] },
  ]);
});
