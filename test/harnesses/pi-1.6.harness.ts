// The oldest pi that the manual names. It has no `appendUsage`.
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { runCommand } from "../support/command.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { setUpPi } from "../support/pi.ts";

const PROGRAM = join(import.meta.dirname, "node_modules/pi-1.6/dist/bundle/cli.js");

/** A copy as a user has it. In the repository, the extension would import the newer pi from node_modules. */
function install(folder) {
  for (const name of ["dist", "package.json"])
    cpSync(join(PACKAGE_ROOT, name), join(folder, name), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).dependencies)) {
    mkdirSync(dirname(join(folder, "node_modules", name)), { recursive: true });
    symlinkSync(join(PACKAGE_ROOT, "node_modules", name), join(folder, "node_modules", name), "junction");
  }
  return folder;
}

test("pi 1.6 runs a tool turn in one run with its full cost, compacts, and shows Cursor's own tools", async () => {
  const { rpc, project, standIn, world } = await setUpPi({ program: PROGRAM, installed: false });
  const pi = rpc(["-e", install(join(world.root, "anycursor")), "--model", "composer"]);
  const turn = await pi.say('CALL write {"path":"new.txt","content":"ü"}\nTEXT -\nCALL read {"path":"new.txt"}');
  expect(turn).toMatchObject({ stopReason: "stop", text: expect.stringContaining("[read returned: ü]") });
  expect([project.read("new.txt"), standIn.requests.length]).toEqual(["ü", 1]);

  // A partial name selects the plain form, and the expensive forms can still be picked.
  expect((await pi.send("get_state")).model.id).toBe("composer-2.5");
  expect((await pi.send("get_available_models")).models.map(({ id }) => id)).toContain("composer-2.5:fast");

  const [ledger] = JSON.parse((await runCommand(world, ["usage", "--json"])).stdout);
  const { cost, contextUsage } = await pi.send("get_session_stats");
  expect([ledger.calls, cost]).toEqual([3, expect.closeTo(ledger.cost, 10)]);
  expect(contextUsage.tokens).toBeCloseTo(standIn.requests[0].view.tokens, -2);
  expect(await pi.command("/cursor")).toContain("user@example.test");

  await pi.command("/cursor tools cursor");
  expect((await pi.say("OWN shell echo hi\nTEXT Done")).text).toContain("Done");
  const { entries } = await pi.send("get_entries");
  expect(entries.filter(({ customType }) => customType === "cursor-card")).toMatchObject([
    { details: { output: "hi" } },
  ]);

  standIn.script = (run) => run.text("THE SUMMARY");
  expect((await pi.send("compact")).summary).toContain("THE SUMMARY");
  expect([pi.stderr(), pi.ofType("extension_error")]).toEqual(["", []]);
});
