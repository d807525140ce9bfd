import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCommand } from "../support/command.ts";
import { inBothOpenCodes, isTitle } from "../support/opencode.ts";
import { filesUnder } from "../support/world.ts";

inBothOpenCodes(
  (shared) => {
    test("spend is labelled, 80% of the budget brings a warning, and a spent budget is not retried", async () => {
      const { world, standIn, opencode } = shared;
      const { folder } = world.project();
      const [session, { notices }] = [await opencode.session(folder, {}), await opencode.watch(folder)];
      // Each turn costs 45 cents of the day's dollar.
      standIn.script = (run) => {
        run.usage(isTitle(run) ? { input: 10, output: 1 } : { input: 1000, output: 179_800 });
        run.text("Answer");
      };
      await session.say("One");
      await (await standIn.waitForRun(isTitle)).ended;
      expect(notices()).toEqual([]);
      for (const text of ["Two", "Three"]) expect((await session.say(text)).text).toBe("Answer");
      await expect.poll(notices).toEqual([expect.stringMatching(/budget/)]);

      const failures = () => world.log().filter(({ message }) => message === "step failed");
      expect((await session.say("Four")).error).toMatchObject({
        status: 402,
        message: expect.stringMatching(/budget/),
      });
      expect(failures()).toHaveLength(1);
      expect(standIn.requests.filter((run) => !isTitle(run)).map(({ prompt }) => prompt)).toEqual([
        "One",
        "Two",
        "Three",
      ]);

      expect((await runCommand(world, ["usage", "--by", "client", "--json"])).stdout).toMatch(/"client": ?"opencode"/);
      const ledger = filesUnder(join(world.state, "usage")).map((path) => readFileSync(path, "utf8"));
      expect(
        ledger
          .join("")
          .match(/(?<="purpose":")\w+/g)
          .toSorted(),
      ).toEqual(["title", "turn", "turn", "turn"]);
    });
  },
  () => ({ env: { ANYCURSOR_BUDGET: "1" } }),
);
