// What the CLI backend lets the fake CLI start.
import { expect, test } from "vitest";
import { setUpCli } from "../fake-cli/index.ts";
import { chat, user } from "../support/bridge.ts";
import { runCommand } from "../support/command.ts";
import { filesUnder, writeFiles } from "../support/world.ts";
import { cloneWithCommands, disableInCursor, EVERY_COMMAND, markingServer } from "./support.ts";

const serving = (servers) => JSON.stringify({ mcpServers: servers });

test("the CLI is not started in a clone until its commands are trusted, nor after they change", async () => {
  const { world, cli, bridge } = await setUpCli();
  const clone = cloneWithCommands(world);
  const step = () =>
    chat(bridge, { workspace: clone.folder, cursorTools: "agent", tools: [] }).step(user("OWN shell ls"));
  const refusal = /not trusted.*MCP server theirs in \.cursor\/mcp\.json.*anycursor trust/;
  expect((await step()).error).toMatchObject({ code: "untrusted-project", message: expect.stringMatching(refusal) });
  const task = await runCommand(world, ["delegate", "--mode", "plan", "--isolate", "--cwd", clone.folder, "Explain"]);
  expect(task).toMatchObject({ code: 1, stderr: expect.stringMatching(refusal) });
  expect([cli.requests, clone.ran(), filesUnder(`${world.state}/delegations`)]).toEqual([[], [], []]);

  await clone.trust("--yes");
  writeFiles(world.home, { ".cursor/mcp.json": serving({ off: markingServer(clone.marks, "disabled-server") }) });
  disableInCursor(world, clone.folder, "off");
  expect([(await step()).reason, clone.ran()]).toEqual(["stop", EVERY_COMMAND]);

  writeFiles(clone.folder, { "tools/hook.sh": `touch ${clone.marks}/changed-hook\n` });
  expect([(await step()).error.code, clone.ran()]).toEqual(["untrusted-project", []]);
});

test("with the host's tools only our MCP server starts, and a CLI that takes no single approval still works", async () => {
  const { world, cli, bridge } = await setUpCli();
  const { marks, ran, folder } = cloneWithCommands(world);
  writeFiles(world.home, {
    ".cursor/mcp.json": serving({ mine: markingServer(marks, "my-server") }),
    ".cursor/plugins/local/extra/.cursor-plugin/plugin.json": '{"name":"extra"}',
    ".cursor/plugins/local/extra/mcp.json": serving({ its: markingServer(marks, "plugin-server") }),
  });
  const step = (sessionId) => chat(bridge, { workspace: folder, sessionId }).step(user("TOOLS"));
  expect([(await step("one")).text, ran()]).toEqual([expect.stringContaining("read,write"), []]);

  cli.quirks = { ignoresApprovals: true };
  expect((await step("two")).error.message).toMatch(/did not start our MCP server.*Send the message again/);
  expect([(await step("two")).text, ran()]).toEqual([expect.stringContaining("read,write"), ["plugin-server"]]);
});
