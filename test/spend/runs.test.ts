// What real runs leave in the ledger, and what Cursor says that it charged for them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assistant, chat, result, setUp, user } from "../support/bridge.ts";
import { runCommand } from "../support/command.ts";
import { filesUnder } from "../support/world.ts";
import { DIME, usageJson } from "./support.ts";

test("real runs leave lines that explain each turn, and hold none of its text", async () => {
  const { bridge, world } = await setUp();
  const talk = chat(bridge, { workspace: world.root, instructions: "SECRET rules" });
  const { calls } = await talk.step(user('SECRET one\nCALL read {"path":"SECRET"}'));
  await talk.step(result(calls[0], "SECRET result"));
  await talk.step(user("TEXT SECRET two"));
  talk.messages = [user("SECRET rewritten"), assistant("SECRET reply")];
  await talk.step(user("TEXT SECRET three"));
  await bridge.complete({ purpose: "summary", sessionId: "session", messages: [user("TEXT SECRET summary")] });

  const labels = { client: "library", project: world.root, session: "session", purpose: "turn" };
  expect(await usageJson(world, "--turns")).toMatchObject([
    { ...labels, calls: 2, resends: [] },
    { ...labels, calls: 1, resends: [] },
    { ...labels, calls: 1, resends: [{ action: "rebuild", reason: expect.stringContaining("history") }] },
    { purpose: "summary", calls: 1, resends: [] },
  ]);
  const stored = ["usage", "usage-by-session"].flatMap((name) => filesUnder(join(world.state, name)));
  expect(stored).toHaveLength(2);
  expect(stored.map((path) => readFileSync(path, "utf8")).join()).not.toContain("SECRET");
});

test("--billed shows what Cursor charged, Auto included, and says where it has no figure", async () => {
  const cents = new Map();
  const billing = (id) => (cents.has(id) ? { rawCostCents: 999, chargedCents: cents.get(id) } : undefined);
  const { bridge, world, standIn } = await setUp({
    standIn: { billing, script: (run) => (run.usage(DIME), run.text("ok")) },
  });
  const charge = (amount) => cents.set(standIn.requests.at(-1).conversationId, amount);
  const talk = chat(bridge, { sessionId: "two turns" });
  await talk.step(user("One"));
  await talk.step(user("Two"));
  charge(50);
  await bridge.complete({ model: "auto", purpose: "aside", messages: [user("Auto")] });
  charge(125);
  await chat(bridge, { sessionId: "not yet" }).step(user("Three"));
  await chat(bridge, { sessionId: "included", model: "gpt-5.5" }).step(user("Four"));
  charge(0);
  expect(standIn.calls.filter(({ path }) => path.endsWith("/usage"))).toEqual([]);

  const { stdout: table } = await runCommand(world, ["usage", "--billed", "--by", "model"]);
  expect(table).toMatch(/^composer-2\.5 .* \$0\.3000 +\$0\.5000\+$/m);
  expect(table).toMatch(/^default .* - +\$1\.25$/m);
  expect(table).toMatch(/^gpt-5\.5 .* \$0\.00$/m);
  expect(table).toMatch(/^Total .* \$1\.75\+$.*Cursor has no figure for 1 call/ms);
  expect(
    (await usageJson(world, "--billed", "--turns")).map((row) => [row.billed, row.billedIsShare, row.unbilledCalls]),
  ).toEqual([
    [0.25, true, 0],
    [0.25, true, 0],
    [1.25, false, 0],
    [undefined, false, 1],
    [0, false, 0],
  ]);
  const refused = await runCommand(world, ["usage", "--billed"], { env: { CURSOR_API_KEY: "invalid-key-0001" } });
  expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("did not accept the API key") });
});
