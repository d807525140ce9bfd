// The real hosts, and our own commands, with nothing but a signed-in CLI on PATH.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { installFakeCli, LOGIN, setUpCli } from "../fake-cli/index.ts";
import { launchForTest, ROUTES, TOKEN } from "../http/server.ts";
import { runCommand } from "../support/command.ts";
import { isTitle, serveOpenCode } from "../support/opencode.ts";
import { setUpPi } from "../support/pi.ts";
import { isAlive, KEY, worldForTest } from "../support/world.ts";

test("OpenCode starts while the CLI hangs, then lists the CLI's models and finishes a tool loop", async () => {
  const { world, cli } = await setUpCli();
  const project = world.project({ "a.txt": "old\n" });
  const filePath = join(project.folder, "a.txt");
  const opencode = await serveOpenCode(world);
  onTestFinished(() => opencode.stop());
  const listed = async (folder) =>
    Object.keys(
      (await opencode.call("GET", "/config/providers", folder)).providers.find(({ id }) => id === "cursor").models,
    );
  cli.quirks = { hangsOnModels: true };
  expect(await listed(project.folder)).toContain("composer-2.5");
  await expect.poll(() => cli.processes).toHaveLength(1);

  cli.quirks = {};
  cli.script = async (run) => {
    if (isTitle(run)) return run.text("A title");
    await run.callTool("read", { filePath });
    await run.callTool("edit", { filePath, oldString: "old", newString: "new" });
    run.text("Done");
  };
  expect((await (await opencode.session(project.folder)).say("Work")).text).toBe("Done");
  expect([project.read("a.txt"), project.status(), cli.requests.length]).toEqual(["new\n", [" M a.txt"], 1]);
  const models = await listed(world.project().folder);
  expect([models.includes("gpt-5.6-sol"), models.includes("kimi-k3")]).toEqual([true, false]);
});

test("pi finishes a tool loop, leaves nothing running, and lists the CLI's models", async () => {
  const { run: pi, world, project } = await setUpPi();
  const cli = await installFakeCli(world);
  onTestFinished(() => cli.close());
  cli.script = async (run) => {
    await run.callTool("write", { path: "new.txt", content: "ü" });
    run.text((await run.callTool("bash", { command: "cat new.txt" })).text);
  };
  expect(await pi(["-p", "Work"])).toEqual({ stdout: "ü\n", stderr: "", code: 0 });
  expect([project.status(), cli.requests.length]).toEqual([["?? new.txt"], 1]);
  expect(cli.processes.filter(({ pid }) => isAlive(pid))).toEqual([]);
  expect((await pi(["--list-models", "cursor"])).stdout).toMatch(/^(?!.*kimi-k3).*gpt-5\.6-sol/s);
});

test("the openai client finishes a tool loop, and gets a spent quota as 429", async () => {
  const { world, cli } = await setUpCli();
  const { url } = await launchForTest(world);
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: TOKEN, maxRetries: 0 });
  const add = { name: "add", description: "Adds.", parameters: {}, parse: JSON.parse, function: ({ a, b }) => a + b };
  const runner = client.chat.completions.runTools({
    ...ROUTES["/v1/chat/completions"]('CALL add {"a":2,"b":3}'),
    stream: true,
    tools: [{ type: "function", function: add }],
  });
  expect([await runner.finalContent(), cli.requests.length]).toEqual(["[add returned: 5]", 1]);

  cli.quirks = { exitsAtOnce: [1, "You've hit your usage limit"] };
  await expect(client.chat.completions.create(ROUTES["/v1/chat/completions"]("Hi"))).rejects.toMatchObject({
    status: 429,
  });
});

test.each([
  ["auto", 401, "anycursor login"],
  ["cli", 500, "cursor-agent is not on PATH. Install it"],
])("with no CLI and no key, the server starts on %s and says what to do", async (backend, status, remedy) => {
  const server = await launchForTest(await worldForTest(), { CURSOR_API_KEY: "", ANYCURSOR_BACKEND: backend });
  const response = await server.post("/v1/chat/completions", ROUTES["/v1/chat/completions"]("Hi"));
  expect([response.status, (await response.json()).error.message]).toEqual([status, expect.stringContaining(remedy)]);
});

test("doctor, login and logout go through the CLI when it is the backend", async () => {
  const { world, cli } = await setUpCli();
  const run = async (...args) =>
    (await runCommand(world, args, { env: { ANYCURSOR_BACKEND: "cli", ANYCURSOR_CLI_PATH: cli.path } })).stdout;
  rmSync(join(world.home, LOGIN));
  expect(await run("doctor")).toMatch(/failed +Sign-in .*\n.*cursor-agent login/);
  expect(await run("login")).toMatch(/loginDeepControl.*Signed in\./s);
  expect(await run("doctor")).toMatch(
    /ok +Backend +Cursor's CLI.*warning +Isolation.*may have acted.*ok +Sign-in +the login of Cursor's CLI.*ok +Model/s,
  );
  expect(await run("logout")).toBe("Signed out of Cursor's CLI.\n");
  expect([existsSync(join(world.home, LOGIN)), world.engines()]).toEqual([false, []]);
});

test("with auto, login leads to the SDK, and logout back to the CLI, which stays signed in", async () => {
  const { world, cli } = await setUpCli();
  await runCommand(world, ["login", "--key"], { input: KEY });
  expect(cli.processes).toEqual([]);
  expect((await runCommand(world, ["logout"])).stdout).toContain("Cursor's CLI will be used");
  expect(existsSync(join(world.home, LOGIN))).toBe(true);
});
