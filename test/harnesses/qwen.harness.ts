import { join } from "node:path";
import { expect, test } from "vitest";
import { TOKEN, useServer } from "../http/server.ts";
import { PNG, ruleOf, writeFiles } from "../support/world.ts";
import { runHarness } from "./support.ts";

const server = useServer();

const OFFLINE = { general: { enableAutoUpdate: false }, privacy: { usageStatisticsEnabled: false } };

function setUp(mode) {
  const { world, url } = server;
  writeFiles(world.home, { ".qwen/settings.json": JSON.stringify(OFFLINE) });
  const project = world.project({ "a.txt": "old\n", "dot.png": Buffer.from(PNG, "base64") });
  const provider =
    mode === "openai"
      ? { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: TOKEN }
      : { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: TOKEN };
  const env = { ...world.env, ...provider, QWEN_CODE_DISABLE_PRECONNECT: "1", DO_NOT_TRACK: "1" };
  const flags = ["--auth-type", mode, "-m", "claude-sonnet-4-6"];
  return { project, qwen: (...args) => runHarness("qwen", [...flags, ...args], { cwd: project.folder, env }) };
}

test.each(["openai", "anthropic"])(
  "in %s mode, a tool loop with thinking and an image is one run, and later turns send only their message",
  async (mode) => {
    const { project, qwen } = setUp(mode);
    server.play(async (run) => {
      if (!run.prompt.endsWith("Look at both")) return run.text(`Answer ${server.runs().length}.`);
      run.thinking("Let me see.");
      await run.callTool("read_file", { file_path: join(project.folder, "dot.png") });
      run.thinking("Now the text.");
      await run.callTool("read_file", { file_path: join(project.folder, "a.txt") });
      run.text("All done.");
    });
    expect(await qwen("Look at both")).toMatchObject({ code: 0, stdout: "All done.\n" });
    const [first] = server.runs();
    expect(server.actions().slice(0, 3)).toEqual(["start", "continue", "continue"]);
    expect(first.toolCalls.map(({ result }) => result.images.length)).toEqual([1, 0]);
    expect(ruleOf(first)).toContain(`The project's folder is ${project.folder}.`);

    // With its default settings it also asks, on the same history, what it should remember.
    for (const message of ["Second turn", "Third turn"]) {
      expect(await qwen("--continue", message)).toMatchObject({ code: 0 });
      const { prompt, history } = server.runs().find((run) => run.prompt.endsWith(message));
      expect(prompt).not.toContain("Look at both");
      expect(JSON.stringify(history)).toContain("All done.");
    }
    expect(server.runs().filter(({ prompt }) => prompt.includes("<record-"))).toEqual([]);
  },
);

test("a spent quota shows Cursor's reason, and is not retried", async () => {
  const { qwen } = setUp("openai");
  server.play((run) => run.fail("resource_exhausted", "usage limit reached until the 3rd"));
  const { stdout, stderr } = await qwen("Hi");
  expect(stdout + stderr).toContain("until the 3rd");
  expect(server.log().filter(({ message }) => message === "request failed")).toHaveLength(1);
});
