// `anycursor forget`. What each host's own deleting does is tested with that host.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chat, result, setUp, user } from "./support/bridge.ts";
import { runCommand } from "./support/command.ts";
import { textUnder } from "./delegation/support.ts";
import { writeFiles } from "./support/world.ts";

const forgetIn =
  (world) =>
  (...args) =>
    runCommand(world, ["forget", ...args]);

test("it lists by project, and deletes a session, a project or all, but no unapplied work unasked", async () => {
  const { world, bridge } = await setUp();
  const forget = forgetIn(world);
  const [shop, blog] = [world.project().folder, world.project().folder];
  const stored = () => [...new Set(textUnder(world.state).match(/secret-[a-e]/g))].sort((a, b) => a.localeCompare(b));
  await chat(bridge, { sessionId: "a", workspace: blog }).step(user("secret-a"));
  await chat(bridge, { sessionId: "b", workspace: blog }).step(user("secret-b"));
  await chat(bridge, { sessionId: undefined, workspace: join(shop, "src") }).step(user("secret-c"));
  const parked = chat(bridge, { sessionId: "d", workspace: shop });
  const { calls } = await parked.step(user("CALL read {} secret-d"));
  await runCommand(world, ["delegate", "--cwd", shop, "--isolate", "OWN shell echo secret-e > file"]);
  const { stdout } = await forget();
  expect(stdout).toMatch(new RegExp(`^${blog} +2 +0 +0 `, "m"));
  expect(stdout).toMatch(new RegExp(`^${shop} +2 +1 +1 `, "m"));

  expect((await forget("--session", "a")).stdout).toBe("Deleted 1 conversation and 0 tasks.\n");
  expect(stored()).toEqual(["secret-b", "secret-c", "secret-d", "secret-e"]);
  for (const args of [
    ["--session", "a"],
    ["--project", ""],
  ])
    expect((await forget(...args)).code).toBe(1);

  rmSync(shop, { recursive: true });
  expect(await forget("--project", shop)).toEqual({
    code: 1,
    stdout: expect.stringMatching(/^Deleted 2 conversations and 0 tasks.\n1 conversation in the middle.*\nKept task-/),
    stderr: expect.stringContaining("Add --yes"),
  });
  expect((await parked.step(result(calls[0], "Read"))).text).toContain("returned: Read");
  expect(stored()).toEqual(["secret-b", "secret-e"]);

  expect((await forget("--all", "--yes")).code).toBe(0);
  expect([stored(), (await forget()).stdout]).toEqual([[], "No conversation or task is stored.\n"]);
});

test("version 1 of an agent's labels opens", async () => {
  const { world } = await setUp();
  const labels = '{"version":1,"projects":["/shop"],"sessions":["s"],"responses":["resp_1"],"sessionFile":"/s.jsonl"}';
  writeFiles(world.state, { "conversations/opening-0/agent-0/labels.json": labels });
  expect(JSON.parse((await forgetIn(world)("--json")).stdout)).toMatchObject([{ project: "/shop", sessions: ["s"] }]);
});
