import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, runNode } from "../support/command.ts";
import { setUpPi } from "../support/pi.ts";
import { writeFiles } from "../support/world.ts";

test("after setup pi answers and doctor agrees, and --remove restores the file", async () => {
  const { project, run, world } = await setUpPi({ installed: false });
  const agent = join(world.home, ".pi/agent");
  const anycursor = (...args) => runNode([CLI, ...args], { cwd: project.folder, env: world.env });
  const read = () => readFileSync(join(agent, "settings.json"), "utf8");
  const checks = async () => JSON.parse((await anycursor("doctor", "--json")).stdout).checks;
  const before = read();
  expect(await checks()).toContainEqual(
    expect.objectContaining({ check: "pi", status: "failed", remedy: "Run anycursor setup pi." }),
  );

  expect((await anycursor("setup", "pi", "--yes")).stdout).toContain("pi is set up.");
  expect((await run(["--model", "cursor/composer-2.5", "-p", "TEXT Hi"])).stdout).toBe("Hi\n");
  writeFiles(agent, { "auth.json": JSON.stringify({ cursor: { type: "api_key", key: "invalid-key-0001" } }) });
  const after = await checks();
  expect(after.filter(({ check }) => check === "pi")).toMatchObject([{ status: "ok" }]);
  expect(after.find(({ detail }) => detail.includes("stored in pi"))).toMatchObject({ status: "failed" });

  await anycursor("setup", "pi", "--remove", "--yes");
  expect(read()).toBe(before);
});
