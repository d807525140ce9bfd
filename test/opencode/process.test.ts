import { existsSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { PLUGIN_URL } from "../support/opencode-home.ts";
import { OPENCODES, runOpenCode, serveOpenCode } from "../support/opencode.ts";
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

describe.each([2, 1])("OpenCode %i", (version) => {
  const { shell } = OPENCODES[version];
  const command = (world, args, options) => runOpenCode(world, args, { version, ...options });

  test("one line of config lists the models, and with no sign-in that starts nothing", async () => {
    const { world, standIn } = await setUp();
    const { stdout } = await command(world, ["models"], { env: { CURSOR_API_KEY: undefined } });
    expect(stdout.split("\n")).toEqual(
      expect.arrayContaining(["cursor/composer-2.5", "cursor/composer-2.5:fast", "cursor/gpt-5.5@1m"]),
    );
    expect([standIn.calls, filesUnder(world.state)]).toEqual([[], []]);
  });

  test("with no model chosen the default is used, and a restarted OpenCode resumes with only the new message", async () => {
    const { world, standIn, project } = await setUp();
    const run = (input, ...flags) =>
      command(world, ["run", "--title", "Test", ...flags], { input, cwd: project.folder });
    expect(await run(`CALL ${shell} {"command":"echo 42"}`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("42"),
    });
    expect(standIn.requests[0].model).toMatchObject({ id: "composer-2.5", params: [{ value: "false" }] });
    await run("Second", "--continue");
    expect(standIn.requests[1]).toMatchObject({ prompt: "Second", conversationId: standIn.requests[0].conversationId });
    expect(standIn.requests[1].history).toHaveLength(3);
    await expectNoEngineLeft(world);
    expect([project.status(), filesUnder(join(world.home, ".cursor"))]).toEqual([[], []]);
  });

  test("a failure makes `opencode run` exit non-zero, with no answer", async () => {
    const { world, project } = await setUp();
    const outcome = await command(world, RUN, {
      input: "Hi",
      cwd: project.folder,
      env: { CURSOR_API_KEY: "invalid-key" },
    });
    expect(outcome).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("did not accept the API key"),
    });
  });

  test("a server started in / leaves no process when it is stopped or killed, and the next one resumes the turn", async () => {
    const { world, standIn, project } = await setUp();
    const options = { version, cwd: "/", config: { permission: { bash: "ask" } } };
    let opencode = await serveOpenCode(world, options);
    onTestFinished(() => opencode.stop());
    let session = await opencode.session(project.folder);
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      await session.type(`CALL ${shell} {"command":"echo ${signal}"}`);
      await session.permission();
      const parked = standIn.requests.at(-1);
      expect(parked.view.rule).toContain(`folder is ${project.folder}.`);
      await opencode.stop(signal);
      await expectNoEngineLeft(world);
      await parked.ended;

      opencode = await serveOpenCode(world, options);
      session = opencode.attach(project.folder, session.id);
      expect((await session.say("TEXT Back")).text).toBe("Back");
      expect(standIn.requests.at(-1).prompt).toContain(`echo ${signal}`);
    }
  });

  test("the plugin's own options choose the model, its speed and compaction", async () => {
    const { world, standIn, project } = await setUp();
    const config = { plugin: [[PLUGIN_URL, { model: "grok-4.6", fast: true, autoCompaction: true }]] };
    await command(world, ["run", "--title", "Test"], { input: "Hi", cwd: project.folder, config });
    expect(standIn.requests[0].model).toMatchObject({
      id: "grok-4.6",
      params: expect.arrayContaining([{ id: "fast", value: "true" }]),
    });
    const opencode = await serveOpenCode(world, { version, config });
    onTestFinished(() => opencode.stop());
    expect((await opencode.models(project.folder))["grok-4.6"].limit).toEqual({ context: 256_000, output: 32_000 });
  });
});

test("old state is pruned on OpenCode's runtime too", async () => {
  const { world, project } = await setUp();
  const opencode = await serveOpenCode(world, { version: 2 });
  onTestFinished(() => opencode.stop());
  await (await opencode.session(project.folder)).say("Old");
  const [oldFolder] = world.agentFolders();
  for (const name of readdirSync(world.state, { recursive: true })) {
    if (name.startsWith("conversations")) utimesSync(join(world.state, name), 0, 0);
  }
  await (await opencode.session(project.folder)).say("New");
  await expect.poll(() => existsSync(oldFolder)).toBe(false);
});

describe("OpenCode 1 alone", () => {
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

  test("a model that the user picked is not replaced by the default", async () => {
    const { world, standIn, project } = await setUp();
    const recent = [{ providerID: "cursor", modelID: "kimi-k3" }];
    writeFiles(world.env.XDG_STATE_HOME, { "opencode/model.json": JSON.stringify({ recent }) });
    await runOpenCode(world, ["run", "--title", "Test"], { input: "Hi", cwd: project.folder });
    expect(standIn.requests.map(({ model }) => model.id)).toEqual(["kimi-k3"]);
  });
});
