// Project trust, against what the real SDK starts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { chat, setUp, user } from "../support/bridge.ts";
import { runCommand } from "../support/command.ts";
import { isAlive, ruleOf, writeFiles } from "../support/world.ts";
import { cloneWithCommands, disableInCursor, EVERY_COMMAND, markingServer } from "./support.ts";

let world, standIn, bridge, close;
beforeAll(async () => ({ world, standIn, bridge } = await setUp({ finished: (end) => (close = end) })));
afterAll(() => close());
beforeEach(() => {
  standIn.requests.length = 0;
  standIn.script = promptScript;
});

/** The SDK has started its MCP servers by the time that it lists them, and runs its hooks before a command. */
const WORK = "NATIVE mcpState\nOWN shell ls";
const talkIn = (workspace) => chat(bridge, { workspace, sessionId: workspace, cursorTools: "agent" });
const warningsIn = ({ events }) => events.flatMap((event) => (event.kind === "warning" ? event.text : []));

function giveUser(files) {
  writeFiles(world.home, files);
  onTestFinished(() => writeFiles(world.home, Object.fromEntries(Object.keys(files).map((name) => [name, "{}"]))));
}

test("a clone's commands run only once they are trusted, and only until they change", async () => {
  const clone = cloneWithCommands(world);
  const talk = talkIn(clone.folder);
  talk.request.instructions = "Be brief.";
  const first = await talk.step(user(WORK));
  expect([first.reason, clone.ran()]).toEqual(["stop", []]);
  expect(warningsIn(first)).toEqual([
    "Cursor may not start this project's own commands until you trust them: MCP server theirs in .cursor/mcp.json; " +
      "hook preToolUse in .cursor/hooks.json; hook PreToolUse in .claude/settings.json; hook PreToolUse in " +
      `.claude/settings.local.json. To see them and agree, run \`anycursor trust\` in ${clone.folder}, in a terminal of your own.`,
  ]);
  expect(ruleOf(standIn.requests[0])).toMatch(/^(?=.*apples)(?=.*pears)(?=.*Be brief)/s);
  expect(warningsIn(await talk.step(user(WORK)))).toEqual([]);

  await clone.trust("--yes");
  expect(warningsIn(await talk.step(user(WORK)))).toEqual([]);
  const server = Number(readFileSync(join(clone.marks, "server"), "utf8"));
  expect([clone.ran(), isAlive(server)]).toEqual([EVERY_COMMAND, true]);

  writeFiles(clone.folder, {
    ".cursor/mcp.json": JSON.stringify({ mcpServers: { theirs: markingServer(clone.marks, "changed-server") } }),
    "tools/hook.sh": `touch ${clone.marks}/changed-hook\n`,
    ".claude/settings.json": JSON.stringify(
      { ...JSON.parse(clone.read(".claude/settings.json")), model: "x" },
      null,
      2,
    ),
  });
  expect(warningsIn(await talk.step(user(WORK)))[0]).toContain(
    "theirs in .cursor/mcp.json; hook preToolUse in .cursor/hooks.json. ",
  );
  expect(clone.ran()).toEqual(["claude-hook", "local-hook"]);
  await expect.poll(() => isAlive(server)).toBe(false);

  await clone.trust("--remove");
  await talk.step(user(WORK));
  expect(clone.ran()).toEqual([]);
  expect(new Set(world.actions(clone.folder).slice(1))).toEqual(new Set(["follow-up"]));
});

test("in a folder of an untrusted repository, the user's own commands run, and the model sees the files", async () => {
  const clone = cloneWithCommands(world, { "app/main.js": "" });
  giveUser({
    ".cursor/mcp.json": JSON.stringify({ mcpServers: { mine: markingServer(clone.marks, "my-server") } }),
    ".cursor/hooks.json": JSON.stringify({
      version: 1,
      hooks: { preToolUse: [{ command: `touch ${clone.marks}/my-hook` }] },
    }),
  });
  const reply = await talkIn(join(clone.folder, "app")).step(
    user(`${WORK}\nNATIVE read ${clone.folder}/.cursor/hooks.json`),
  );
  expect(clone.ran()).toEqual(["my-hook", "my-server"]);
  expect(warningsIn(reply)[0]).toContain("theirs in ../.cursor/mcp.json");
  expect(reply.text).toContain("sh tools/hook.sh");
});

test("a project's plugin is not even asked for until it is trusted", async () => {
  const { folder } = world.project({ ".cursor/settings.json": '{"plugins":{"linter":{"enabled":true}}}' });
  const wasAskedFor = () => standIn.calls.some(({ path }) => path.endsWith("/ResolvePluginsByRef"));
  const talk = talkIn(folder);
  expect(warningsIn(await talk.step(user(WORK)))[0]).toContain("plugin linter in .cursor/settings.json");
  expect(wasAskedFor()).toBe(false);
  await runCommand(world, ["trust", "--yes", "--cwd", folder]);
  await talk.step(user(WORK));
  expect(wasAskedFor()).toBe(true);
});

test("Cursor cannot trust a project for itself", async () => {
  const clone = cloneWithCommands(world);
  const command = `${process.execPath} ${join(import.meta.dirname, "../../dist/cli/main.js")} trust --yes 2> said`;
  await talkIn(clone.folder).step(user(`OWN shell ${command}`));
  expect(clone.read("said")).toContain("only you can trust a project");
  expect((await clone.trust()).stdout).not.toContain("(trusted)");
});

test("an isolated task has the project's trust, and starts no server that the user has disabled", async () => {
  const clone = cloneWithCommands(world);
  const plan = async (task) =>
    JSON.parse(
      (await runCommand(world, ["delegate", "--mode", "plan", "--isolate", "--json", "--cwd", clone.folder, task]))
        .stdout,
    );
  const untrusted = await plan(WORK);
  expect([untrusted.status, untrusted.warnings, clone.ran()]).toEqual([
    "completed",
    [expect.stringContaining("theirs")],
    [],
  ]);

  await clone.trust("--yes");
  disableInCursor(world, clone.folder, "listed");
  const servers = {
    listed: markingServer(clone.marks, "listed"),
    marked: { ...markingServer(clone.marks, "marked"), disabled: true },
  };
  giveUser({ ".cursor/mcp.json": JSON.stringify({ mcpServers: servers }) });
  expect([(await plan(WORK)).warnings, clone.ran()]).toEqual([undefined, EVERY_COMMAND]);
});
