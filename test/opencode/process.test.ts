import { existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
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

  test("a restarted OpenCode resumes with only the new message, and rebuilds if the record is damaged", async () => {
    const { world, standIn, project } = await setUp();
    const run = (input, ...flags) => command(world, [...RUN, ...flags], { input, cwd: project.folder });
    expect(await run(`CALL ${shell} {"command":"echo 42"}`)).toMatchObject({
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
    const opencode = await serveOpenCode(world, { version });
    onTestFinished(() => opencode.stop());
    const [old, newer] = [await opencode.session(project.folder), await opencode.session(project.folder)];
    await old.say("Old");
    const [oldFolder] = world.agentFolders();
    await newer.say("Newer");
    const record = join(
      world.agentFolders().find((folder) => folder !== oldFolder),
      "record.json",
    );
    writeFileSync(record, '{"version":99}');
    for (const name of readdirSync(world.state, { recursive: true })) {
      if (name.startsWith("conversations")) utimesSync(join(world.state, name), 0, 0);
    }

    expect((await newer.say("TEXT Back")).text).toBe("Back");
    await expect.poll(() => existsSync(oldFolder)).toBe(false);
    expect([standIn.requests[2].history, readFileSync(record, "utf8")]).toEqual([[], '{"version":99}']);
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

  test.each(["SIGTERM", "SIGKILL"])(
    "%s to a server started in / leaves no process, and the turn resumes later",
    async (signal) => {
      const { world, standIn, project } = await setUp();
      const options = { version, cwd: "/", config: { permission: { bash: "ask" } } };
      let opencode = await serveOpenCode(world, options);
      onTestFinished(() => opencode.stop());
      const session = await opencode.session(project.folder);
      await session.type(`CALL ${shell} {"command":"echo 42"}`);
      await session.permission();
      expect(standIn.requests[0].view.rule).toContain(`folder is ${project.folder}.`);
      await opencode.stop(signal);
      await expectNoEngineLeft(world);
      await standIn.requests[0].ended;

      opencode = await serveOpenCode(world, options);
      expect((await opencode.attach(project.folder, session.id).say("TEXT Back")).text).toBe("Back");
      expect(standIn.requests[1].prompt).toContain("echo 42");
    },
  );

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

  test("with no model chosen, the default is used", async () => {
    const { world, standIn, project } = await setUp();
    await command(world, ["run", "--title", "Test"], { input: "Hi", cwd: project.folder });
    expect(standIn.requests.map(({ model }) => model)).toMatchObject([
      { id: "composer-2.5", params: [{ value: "false" }] },
    ]);
  });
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
