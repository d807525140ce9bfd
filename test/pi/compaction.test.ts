import { expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { HELPER, isSummary, setUpPi } from "../support/pi.ts";
import { runCommand } from "../support/command.ts";

async function open(chat, env) {
  const script = (run) => (isSummary(run) ? run.text("THE SUMMARY") : chat(run));
  const setUp = await setUpPi({ standIn: { script } });
  const pi = setUp.rpc(HELPER, env);
  const compactions = () => pi.ofType("compaction_end").flatMap(({ reason, result }) => (result ? reason : []));
  return { ...setUp, pi, compactions };
}

/** Reports a nearly full window before each of two tool calls, until it has been given a summary. */
async function nearlyFull(run) {
  if (run.prompt.includes("THE SUMMARY")) return run.text("Went on");
  for (const text of ["a", "b"]) {
    run.usage({ input: 195_000, output: 10 });
    await run.callTool("shout", { text });
  }
  run.usage({ input: 210_000, output: 10 });
  run.text("Answer");
}

test("by default neither a full window nor an answer beyond it makes pi compact", async () => {
  const { pi, standIn, compactions } = await open(nearlyFull);
  await pi.say("One");
  expect((await pi.say("Two")).text).toBe("Answer");
  expect(standIn.requests.map(({ prompt }) => prompt)).toEqual(["One", "Two"]);
  expect(new Set(pi.ofType("compaction_start").map(({ reason }) => reason))).toEqual(
    new Set(["threshold", "overflow"]),
  );
  expect(compactions()).toEqual([]);
});

test("with autoCompaction pi compacts while the run is parked, and the turn goes on from the summary", async () => {
  const { pi, standIn, compactions } = await open(nearlyFull, { ANYCURSOR_AUTO_COMPACTION: "true" });
  expect((await pi.say("One")).text).toBe("Went on");
  expect(compactions()).toEqual(["threshold"]);
  expect(pi.ofType("tool_execution_start")).toHaveLength(2);
  await standIn.requests[0].ended;
  expect(standIn.requests.filter(isSummary).map(({ tools }) => tools)).toEqual([[]]);
  expect(pi.footer()).toBe("Cursor: auto-compaction");
});

test("/compact works while a run is parked, and /tree can still go back to before it without a resend", async () => {
  const { pi, standIn, compactions } = await open(promptScript);
  await pi.say("Something long");
  const { leafId } = await pi.send("get_entries");
  await (await pi.start("CALL hold {}")).reaches("tool_execution_start");
  expect((await pi.send("compact")).summary).toContain("THE SUMMARY");
  await standIn.requests[1].ended;
  expect((await pi.say("TEXT Next")).text).toBe("Next");
  expect(standIn.requests.at(-1).prompt.match(/Something long|THE SUMMARY/)[0]).toBe("THE SUMMARY");
  expect(compactions()).toEqual(["manual"]);

  await pi.command(`/rewind ${leafId}`);
  await pi.say("TEXT Back");
  expect(standIn.requests.at(-1)).toMatchObject({ prompt: "TEXT Back", history: [{ text: "Something long" }, {}] });
});

test("an overflow after a tool call makes pi compact once and go on", async () => {
  const { pi, compactions } = await open(async (run) => {
    if (run.prompt.includes("THE SUMMARY")) return run.text("Fits");
    if (run.prompt === "One") return run.text("Answer");
    if (run.prompt === "Two") await run.callTool("shout", { text: "a" });
    run.fail("invalid_argument", "Conversation too long (500 messages)");
  });
  await pi.say("One");
  expect((await pi.say("Two")).text).toBe("Fits");
  expect([compactions(), pi.ofType("auto_retry_start")]).toEqual([["overflow"], []]);
  expect(pi.ofType("tool_execution_start")).toHaveLength(1);
});

test("the context figure is the last call's, and pi's totals equal the ledger's, summaries included", async () => {
  const { pi, world } = await open(async (run) => {
    for (const input of [10_000, 20_000]) {
      run.usage({ input, output: 100, cacheRead: input / 2 });
      await run.callTool("shout", { text: "a" });
    }
    run.usage({ input: 30_000, output: 300, cacheRead: 25_000 });
    run.text("Done");
  });
  await pi.command("/cursor fast");
  await pi.say("Go");
  const stats = await pi.send("get_session_stats");
  expect(stats.contextUsage).toMatchObject({ tokens: 30_300, contextWindow: 200_000 });
  expect(stats.tokens).toMatchObject({ input: 20_000, cacheRead: 40_000, output: 500 });

  await pi.send("compact");
  const [ledger] = JSON.parse((await runCommand(world, ["usage", "--json"])).stdout);
  const { cost, tokens } = await pi.send("get_session_stats");
  expect(ledger).toMatchObject({ model: "composer-2.5:fast", calls: 4, output: tokens.output });
  expect(cost).toBeGreaterThan(0.01);
  expect(cost).toBeCloseTo(ledger.cost, 10);
  expect(await pi.command("/cursor usage")).toContain(
    `composer-2.5:fast (included): 4 calls, ${ledger.input.toLocaleString("en-US")} tokens in, 510 out, $${cost.toFixed(4)}`,
  );
});

test("Cursor's own compaction is announced, and is no part of the answer", async () => {
  const { pi } = await open((run) => (run.summarize("Shorter"), run.text("Answer")));
  expect((await pi.say("Go")).text).toBe("Answer");
  expect(pi.notices()).toEqual([expect.stringContaining("Cursor summarised")]);
});
