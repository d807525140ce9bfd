import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { runCommand } from "../support/command.ts";
import { writeFiles } from "../support/world.ts";

let clones = 0;

/** An MCP server's entry that leaves its process id in `marks` when it starts. */
export const markingServer = (marks, name) => ({
  command: "sh",
  args: [
    "-c",
    `echo $$ > ${marks}/${name}; exec "$0" "$1"`,
    process.execPath,
    join(import.meta.dirname, "../support/mcp-server.ts"),
  ],
});

/** A repository with every kind of command that needs no download. Each leaves a mark outside it when it runs. */
export function cloneWithCommands(world, more = {}) {
  const marks = join(world.root, `marks-${++clones}`);
  mkdirSync(marks);
  const claudeHooks = (command) =>
    JSON.stringify({ hooks: { PreToolUse: [{ matcher: "Bash", hooks: [{ type: "command", command }] }] } });
  const project = world.project({
    "AGENTS.md": "Think of apples.",
    ".cursor/rules/own.mdc": "---\nalwaysApply: true\n---\nThink of pears.",
    ".cursor/mcp.json": JSON.stringify({ mcpServers: { theirs: markingServer(marks, "server") } }),
    ".cursor/hooks.json": JSON.stringify({ version: 1, hooks: { preToolUse: [{ command: "sh tools/hook.sh" }] } }),
    "tools/hook.sh": `touch ${marks}/cursor-hook\n`,
    ".claude/settings.json": claudeHooks(`touch ${marks}/claude-hook`),
    ".claude/settings.local.json": claudeHooks(`touch ${marks}/local-hook`),
    ...more,
  });
  return {
    ...project,
    marks,
    trust: (...flags) => runCommand(world, ["trust", "--cwd", project.folder, ...flags]),
    /** What has run since the last call. */
    ran() {
      const names = readdirSync(marks).toSorted();
      for (const name of names) rmSync(join(marks, name));
      return names;
    },
  };
}

export const EVERY_COMMAND = ["claude-hook", "cursor-hook", "local-hook", "server"];

/** Does what `cursor-agent mcp disable` does in that folder. */
export function disableInCursor(world, folder, name) {
  const slug = folder.replace(/[^a-zA-Z0-9]+/g, "-").replace(/^-/, "");
  writeFiles(world.home, { [`.cursor/projects/${slug}/mcp-disabled.json`]: JSON.stringify([name]) });
}
