import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { OPENCODE_1, PLUGIN_URL, prepareOpenCode } from "../support/opencode-home.ts";
import { isTitle, runOpenCode, serveOpenCode } from "../support/opencode.ts";
import { openTerminal } from "../support/terminal.ts";
import { filesUnder, isAlive, worldForTest, writeFiles } from "../support/world.ts";

const RUN = ["run", "--model", "cursor/composer-2.5", "--title", "Test"];

async function setUp() {
  const world = await worldForTest();
  return { world, standIn: world.standIn, project: world.project() };
}

async function expectNoEngineLeft(world) {
  expect(world.engines()).not.toEqual([]);
  await expect.poll(() => world.engines().filter(isAlive)).toEqual([]);
}

test("one line of config lists the models, and with no sign-in that starts nothing", async () => {
  const { world, standIn } = await setUp();
  const { stdout } = await runOpenCode(world, ["models", "cursor"], { env: { CURSOR_API_KEY: undefined } });
  expect(stdout.split("\n")).toEqual(
    expect.arrayContaining(["cursor/composer-2.5", "cursor/composer-2.5:fast", "cursor/gpt-5.5@1m"]),
  );
  expect([standIn.calls, filesUnder(world.state)]).toEqual([[], []]);
});

test("a restarted OpenCode resumes with only the new message, and rebuilds if the record is damaged", async () => {
  const { world, standIn, project } = await setUp();
  const run = (input, ...flags) => runOpenCode(world, [...RUN, ...flags], { input, cwd: project.folder });
  expect(await run('CALL bash {"command":"echo 42","description":"Echo"}')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("42"),
  });
  await run("Second", "--continue");
  expect(standIn.requests[1]).toMatchObject({ prompt: "Second", conversationId: standIn.requests[0].conversationId });
  expect(standIn.requests[1].history).toHaveLength(3);

  writeFileSync(join(world.agentFolders()[0], "record.json"), "{");
  expect(await run("TEXT Third", "--continue")).toMatchObject({ code: 0, stdout: "Third\n" });
  expect(standIn.requests[2].prompt).toMatch(/echo 42.*Second.*Third$/s);
  await expectNoEngineLeft(world);
  expect([project.status(), filesUnder(join(world.home, ".cursor"))]).toEqual([[], []]);
});

test("OpenCode prunes old state, but rebuilds beside a later release's record and leaves that alone", async () => {
  const { world, standIn, project } = await setUp();
  const opencode = await serveOpenCode(world);
  onTestFinished(() => opencode.stop());
  const [old, newer] = [await opencode.session(project.folder), await opencode.session(project.folder)];
  await old.say("Old");
  const [oldFolder] = world.agentFolders();
  await newer.say("Newer");
  const record = join(
    world.agentFolders().find((folder) => folder !== oldFolder),
    "record.json",
  );
  writeFileSync(record, '{"version":2}');
  for (const name of readdirSync(world.state, { recursive: true })) {
    if (name.startsWith("conversations")) utimesSync(join(world.state, name), 0, 0);
  }

  expect((await newer.say("TEXT Back")).text).toBe("Back");
  await expect.poll(() => existsSync(oldFolder)).toBe(false);
  expect([standIn.requests[2].history, readFileSync(record, "utf8")]).toEqual([[], '{"version":2}']);
});

test("`opencode agent create`, which does not stream, works", async () => {
  const { world, standIn, project } = await setUp();
  standIn.script = (run) =>
    run.text(JSON.stringify({ identifier: "poet", whenToUse: "For verse", systemPrompt: "Rhyme." }));
  const flags = [
    "--path",
    project.folder,
    "--description",
    "A poet",
    "--mode",
    "all",
    "--tools",
    "read",
    "--model",
    "cursor/composer-2.5",
  ];
  const { code } = await runOpenCode(world, ["agent", "create", ...flags], { cwd: project.folder });
  expect([code, project.read("agents/poet.md")]).toEqual([0, expect.stringContaining("Rhyme.")]);
});

test("a failure makes `opencode run` exit non-zero, with no answer", async () => {
  const { world, project } = await setUp();
  const outcome = await runOpenCode(world, RUN, {
    input: "Hi",
    cwd: project.folder,
    env: { CURSOR_API_KEY: "invalid-key" },
  });
  expect(outcome).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("did not accept the API key") });
});

test.each(["SIGTERM", "SIGKILL"])(
  "%s to a server started in / leaves no process, and the turn resumes later",
  async (signal) => {
    const { world, standIn, project } = await setUp();
    const options = { cwd: "/", config: { permission: { bash: "ask" } } };
    let opencode = await serveOpenCode(world, options);
    onTestFinished(() => opencode.stop());
    const session = await opencode.session(project.folder);
    await session.type('CALL bash {"command":"echo 42","description":"Echo"}');
    await session.permission();
    expect(JSON.stringify(standIn.requests[0].rules)).toContain(`folder is ${project.folder}.`);
    await opencode.stop(signal);
    await expectNoEngineLeft(world);
    await standIn.requests[0].ended;

    opencode = await serveOpenCode(world, options);
    expect((await opencode.attach(project.folder, session.id).say("TEXT Back")).text).toBe("Back");
    expect(standIn.requests[1].prompt).toContain("echo 42");
  },
);

test("with no model chosen the default is used, but a model that the user picked stays", async () => {
  const { world, standIn, project } = await setUp();
  const run = () => runOpenCode(world, ["run", "--title", "Test"], { input: "Hi", cwd: project.folder });
  await run();
  const recent = [{ providerID: "cursor", modelID: "kimi-k3" }];
  writeFiles(world.env.XDG_STATE_HOME, { "opencode/model.json": JSON.stringify({ recent }) });
  await run();
  expect(standIn.requests.map(({ model }) => model.id)).toEqual(["composer-2.5", "kimi-k3"]);
});

test("the plugin's own options choose the model, its speed and compaction", async () => {
  const { world, standIn, project } = await setUp();
  const config = { plugin: [[PLUGIN_URL, { model: "grok-4.6", fast: true, autoCompaction: true }]] };
  await runOpenCode(world, ["run", "--title", "Test"], { input: "Hi", cwd: project.folder, config });
  expect(standIn.requests[0].model).toMatchObject({
    id: "grok-4.6",
    params: expect.arrayContaining([{ id: "fast", value: "true" }]),
  });
  const { stdout } = await runOpenCode(world, ["models", "cursor", "--verbose"], { config });
  expect([stdout.includes('"context": 256000'), stdout.includes("1000000000")]).toEqual([true, false]);
});

test("in the terminal UI, a tool asks for permission and runs, and nothing of the SDK is drawn", async () => {
  const { world, standIn, project } = await setUp();
  standIn.script = (run) => (isTitle(run) ? run.text("A title") : promptScript(run));
  const env = {
    ...world.env,
    ...prepareOpenCode(world.home, { model: "cursor/composer-2.5", permission: { bash: "ask" } }),
  };
  const prompt = 'CALL bash {"command":"echo $((6*7)) | tee made.txt","description":"Sum"}';
  const terminal = openTerminal(OPENCODE_1, ["--prompt", prompt], { cwd: project.folder, env });
  await terminal.shows("Allow once");
  terminal.type("\r");
  await terminal.shows("bash returned: 42");
  expect(terminal.screen()).not.toContain("load completed");
  expect(readFileSync(join(project.folder, "made.txt"), "utf8")).toBe("42\n");
  terminal.type("\u0003");
  await terminal.exited;
  await expectNoEngineLeft(world);
});
