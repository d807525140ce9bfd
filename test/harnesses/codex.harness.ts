import { join } from "node:path";
import { expect, test } from "vitest";
import { TOKEN, useServer } from "../http/server.ts";
import { DEFAULT_MODELS } from "../stand-in/account.ts";
import { NEW_MODEL, PNG, ruleOf, writeFiles } from "../support/world.ts";
import { expectOnlyLoadedTool, inTurn, LARGE_FILE, LARGE_MCP_SERVER, runHarness } from "./support.ts";

const CODEX_DEFAULT = "gpt-6.3-astra";
const server = useServer({ models: [...DEFAULT_MODELS, { ...NEW_MODEL, id: CODEX_DEFAULT }] });

const OFFLINE = [
  "check_for_update_on_startup=false",
  "analytics.enabled=false",
  "feedback.enabled=false",
  "features.plugins=false",
  "features.apps=false",
];
// Its sandbox needs privileges that a container may lack. The only commands are this file's own.
const UNATTENDED = ['approval_policy="never"', 'sandbox_mode="danger-full-access"'];
const PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch\n";

const providerAt = (url) => `model_provider = "anycursor"
model_providers.anycursor = { name = "Cursor", base_url = "${url}/v1", env_key = "ANYCURSOR_TOKEN" }`;

function setUp(config = providerAt(server.url)) {
  const { world } = server;
  writeFiles(world.home, { ".codex/config.toml": `model = "gpt-5.5"\n${config}\n` });
  const project = world.project({
    "a.txt": "old\n",
    "large.txt": LARGE_FILE,
    "AGENTS.md": "Speak Dutch.\n",
    "dot.png": Buffer.from(PNG, "base64"),
  });
  const settings = [...OFFLINE, `chatgpt_base_url="${server.url}"`, ...UNATTENDED].flatMap((setting) => [
    "-c",
    setting,
  ]);
  const env = { ...world.env, ANYCURSOR_TOKEN: TOKEN, CODEX_API_KEY: TOKEN };
  return {
    project,
    codex: (...args) => runHarness("codex", [...settings, "exec", ...args], { cwd: project.folder, env }),
  };
}

test("edits files and runs commands in one run, and a follow-up sends only the new message", async () => {
  const { project, codex } = setUp();
  async function task(run) {
    run.thinking("Let me see.");
    run.text("Looking.");
    await run.callTools([
      { name: "exec_command", args: { cmd: "cat a.txt" } },
      { name: "view_image", args: { path: join(project.folder, "dot.png") } },
    ]);
    await run.callTool("apply_patch", { input: PATCH });
    await run.callTool("exec_command", { cmd: "echo once >> log.txt" });
    run.text("All done.");
  }
  server.play(inTurn(task, (run) => run.text("Still here.")));

  expect(await codex("Change a.txt")).toMatchObject({ code: 0, stdout: "All done.\n" });
  expect([project.read("a.txt"), project.read("log.txt")]).toEqual(["new\n", "once\n"]);
  expect(await codex("resume", "--last", "And now?")).toMatchObject({ code: 0, stdout: "Still here.\n" });

  const [first, followUp] = server.runs();
  expect(first.prompt).toMatch(/Speak Dutch.*Change a\.txt$/s);
  expect(ruleOf(first)).toContain(`The project's folder is ${project.folder}.`);
  expect(first.toolCalls[0].result.text).toContain("old");
  expect(first.toolCalls[1].result.images).toHaveLength(1);
  expect(followUp).toMatchObject({ prompt: "And now?", conversationId: first.conversationId });
  expect(server.actions()).toEqual(["start", "continue", "continue", "continue", "follow-up"]);
});

test("with a model that it does not know, its namespaced tools work", async () => {
  const { codex } = setUp();
  server.play(async (run) => {
    await run.callTool("goals__get_goal");
    run.text("Done.");
  });
  expect(await codex("-m", "composer-2.5", "Is there a goal?")).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(JSON.parse(server.runs()[0].toolCalls[0].result.text)).toMatchObject({ goal: null });
  expect(server.actions()).toEqual(["start", "continue"]);
});

test("of an MCP server's 120 tools, the one that its search loads is read once, and nothing is sent again", async () => {
  const { command, args } = LARGE_MCP_SERVER;
  const { codex } = setUp(`${providerAt(server.url).replace(" }", `, model_catalog_url = "${server.url}/v1/models" }`)}
mcp_servers.large = { command = ${JSON.stringify(command)}, args = ${JSON.stringify(args)}, required = true }`);
  async function search(run) {
    await run.callTool("exec_command", { cmd: "echo $((6*7))nd street" });
    await run.callTool("tool_search", { query: "topic7", limit: 1 });
  }
  server.play(inTurn(search, async (run) => run.text((await run.callTool("mcp__large__report_7", { year: 1 })).text)));
  expect(await codex("-m", "composer-2.5", "Report")).toMatchObject({
    stdout: expect.stringContaining("Report 7 of 1"),
  });
  expectOnlyLoadedTool(server.runs()[1], "42nd street");
});

test("with its default model, where the catalog has it, scripts and subagents work", async () => {
  const { codex } = setUp();
  const waiting = Promise.withResolvers();
  async function lead(run) {
    await run.callTool("exec", { input: 'text((await tools.exec_command({ cmd: "cat a.txt" })).output)' });
    await run.callTool("collaboration__spawn_agent", { task_name: "sub", message: "The subtask", fork_turns: "none" });
    waiting.resolve();
    run.text((await run.callTool("collaboration__wait_agent", { timeout_ms: 60_000 })).text);
  }
  server.play(inTurn(lead, (run) => waiting.promise.then(() => run.text("The subagent's report"))));
  const stdout = expect.stringContaining("The subagent's report");
  expect(await codex("-m", CODEX_DEFAULT, "Delegate")).toMatchObject({ code: 0, stdout });

  const [parent, child, ...others] = server.runs();
  expect(parent.toolCalls[0].result.text).toContain("old");
  expect([child.prompt, others]).toEqual([expect.stringMatching(/^The subtask$/m), []]);
});

test("a subagent that is given the conversation has the earlier orders with their answers", async () => {
  const { codex } = setUp();
  async function drop(run) {
    run.text("Dropping it.");
    await run.callTool("exec_command", { cmd: "true" });
    run.text("The table is gone.");
  }
  async function lead(run) {
    const { text } = await run.callTool("multi_agent_v1__spawn_agent", { message: "The subtask", fork_context: true });
    await run.callTool("multi_agent_v1__wait_agent", { targets: [JSON.parse(text).agent_id] });
    run.text("Delegated.");
  }
  server.play(inTurn(drop, lead, (run) => run.text("Done.")));
  await codex("-m", "composer-2.5", "Drop the staging table");
  expect(await codex("-m", "composer-2.5", "resume", "--last", "Delegate")).toMatchObject({ stdout: "Delegated.\n" });
  const { history, prompt } = server.runs()[2];
  expect(JSON.stringify([history, prompt])).toMatch(/Drop the staging table.*The table is gone\..*The subtask/s);
});

test("a failure is a failure, with its cause", async () => {
  const { codex } = setUp();
  server.play((run) => run.fail("invalid_argument", "the stated reason"));
  expect(await codex("Hi")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("the stated reason"),
  });
});

test.each([
  ["before any output", () => {}],
  ["in an open stream", (run) => run.text("Half")],
])("a spent quota %s shows Cursor's reason, and is not retried", async (_, begin) => {
  const { codex } = setUp();
  server.play((run) => (begin(run), run.fail("resource_exhausted", "usage limit reached until the 3rd")));
  const { code, stderr } = await codex("Hi");
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^ERROR: [^{}\n]*until the 3rd[^{}\n]*$/m)]);
  expect(server.log().filter(({ message }) => message === "request failed")).toHaveLength(1);
});

test("a reply that never fits its output schema costs two runs", async () => {
  const { project, codex } = setUp();
  const schema = { type: "object", properties: { title: { type: "string", maxLength: 36 } } };
  writeFiles(project.folder, { "schema.json": JSON.stringify(schema) });
  server.play((run) => run.text(JSON.stringify({ title: "a".repeat(38) })));
  const stderr = expect.stringContaining("more than 36 characters");
  expect(await codex("--output-schema", "schema.json", "Name it")).toMatchObject({ code: 1, stderr });
  expect(server.runs()).toHaveLength(2);
});

test("a model that follows the paging notes reads all of a large output, in one run", async () => {
  const { codex } = setUp(`tool_output_token_limit = 50000\n${providerAt(server.url)}`);
  let whole;
  server.play(async (run) => {
    whole = await run.readAll("exec_command", { cmd: "cat large.txt", max_output_tokens: 50_000 });
    run.text("Read it.");
  });
  expect(await codex("Read large.txt")).toMatchObject({ code: 0, stdout: "Read it.\n" });
  expect([whole.pages.length > 1, whole.text.includes(LARGE_FILE)]).toEqual([true, true]);
  expect(server.actions()).toEqual(["start", "continue"]);
});

test("its web search is Cursor's, unless it is switched off", async () => {
  const { codex } = setUp();
  server.play(async (run) => {
    const searched = await run.own.webSearch("the weather", [{ title: "News", url: "https://news.test/" }]);
    run.text(searched ? "It is sunny." : "I cannot search.");
  });
  const stderr = expect.stringMatching(/search.*the weather/i);
  expect(await codex("What is new?")).toMatchObject({ code: 0, stdout: "It is sunny.\n", stderr });
  expect(await codex("-c", 'web_search="disabled"', "And now?")).toMatchObject({ stdout: "I cannot search.\n" });
});

test("with only its base URL changed, it falls back from WebSocket and compacts through the server", async () => {
  const { codex } = setUp(`openai_base_url = "${server.url}/v1"\nmodel_auto_compact_token_limit = 50000`);
  server.play(
    inTurn(
      (run) => (run.usage({ input: 60_000, output: 10 }), run.text("First.")),
      (run) => run.text("The summary."),
      (run) => run.text("Second."),
    ),
  );
  expect(await codex("Begin")).toMatchObject({ code: 0, stdout: "First.\n" });
  expect(await codex("resume", "--last", "Go on")).toMatchObject({ code: 0, stdout: "Second.\n" });

  const [, summary, next] = server.runs();
  expect(summary.prompt).toMatch(/^Write a summary/m);
  expect(summary.prompt).not.toContain("Begin");
  expect(next.prompt).toMatch(/so far:\nThe summary\..*Go on$/s);
  expect(server.log().flatMap(({ status }) => status ?? [])).toEqual([426, 426]);
});
