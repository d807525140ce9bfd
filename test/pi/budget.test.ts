import { expect, test } from "vitest";
import { DIME, setBudget } from "../spend/support.ts";
import { HELPER, setUpPi } from "../support/pi.ts";

test("pi shows one warning, stops at the budget without retrying, and goes on once it is raised", async () => {
  const { rpc, standIn, world } = await setUpPi();
  standIn.script = async (run) => {
    if (run.prompt.includes("Go on")) return run.text("Finished");
    for (let call = 1; ; call++) await (run.usage(DIME), run.callTool("shout", { text: `call ${call}` }));
  };
  const pi = rpc(HELPER);
  expect(await pi.command("/cursor")).toContain(
    "This session: $0.00\nToday: $0.00 at list prices ($0.00 included, $0.00 paid)\nBudget: none",
  );
  setBudget(world, 0.5);
  const { errorMessage } = await pi.say("Work");
  expect(errorMessage.replaceAll("\u2060", "")).toMatch(/budget is spent: \$0\.50\d\d of \$0\.50.*Raise `budget` in/);
  const warnings = pi.ofType("extension_ui_request").filter(({ notifyType }) => notifyType === "warning");
  expect(warnings.map(({ message }) => message)).toEqual([expect.stringMatching(/^80% of today's budget/)]);
  expect([pi.ofType("tool_execution_start").length, pi.ofType("auto_retry_start")]).toEqual([5, []]);
  expect(await pi.command("/cursor")).toMatch(
    /This session: (\$0\.50\d\d)\nToday: \1 at list prices .*1 call estimated\nBudget: \$0\.50 a day, all spent/,
  );

  setBudget(world, 2);
  expect((await pi.say("Go on")).text).toBe("Finished");
  const [first, second] = standIn.requests;
  expect([second.conversationId, second.prompt]).toEqual([first.conversationId, expect.stringContaining("CALL 5")]);
  expect(await pi.command("/cursor")).toMatch(/Budget: \$2\.00 a day, 2\d% spent/);
});
