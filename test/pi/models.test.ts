import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { runCommand } from "../support/command.ts";
import { HELPER, setUpPi } from "../support/pi.ts";
import { isAlive, NEW_MODEL, worldForTest, writeFiles } from "../support/world.ts";

const paramsOf = (run) => Object.fromEntries(run.model.params.map(({ id, value }) => [id, value]));

test("loading lists the shared catalog with its levels and prices, and starts and asks nothing", async () => {
  const { rpc, run, standIn, world } = await setUpPi();
  expect((await run(["--list-models"])).stdout).toContain("composer-2.5");
  expect([standIn.calls, existsSync(world.state)]).toEqual([[], false]);

  const pi = rpc();
  const models = await pi.models();
  expect(pi.footer()).toBeUndefined();
  const listed = JSON.parse((await runCommand(world, ["models", "--json"])).stdout);
  expect(models.map(({ id }) => id).toSorted()).toEqual(listed.map(({ id }) => id).toSorted());
  expect(models.find(({ id }) => id === "gpt-5.5@1m")).toMatchObject({
    label: "paid",
    contextWindow: 1e6,
    input: ["text", "image"],
    cost: listed.find(({ id }) => id === "gpt-5.5@1m").price,
    thinkingLevelMap: { off: "off", minimal: null, high: "high", xhigh: "xhigh", max: null },
  });
  expect(models.find(({ id }) => id === "composer-2.5").reasoning).toBe(false);
});

test("where pi has no model of its own choosing, it starts with our default", async () => {
  const { rpc, standIn } = await setUpPi({ settings: { defaultProvider: undefined, defaultModel: undefined } });
  await rpc().say("Hi");
  await rpc([], { ANYCURSOR_MODEL: "kimi-k3" }).say("Hi");
  expect(standIn.requests.map(({ model }) => model.id)).toEqual(["composer-2.5", "kimi-k3"]);
});

test("context, speed and level reach Cursor as parameters, and /cursor fast switches the tier", async () => {
  const { rpc, standIn } = await setUpPi();
  const pi = rpc(["--model", "cursor/gpt-5.5@1m:xhigh"]);
  const sent = async () => (await pi.say("Hi"), paramsOf(standIn.requests.at(-1)));
  const select = (modelId) => pi.send("set_model", { provider: "cursor", modelId });
  expect(await sent()).toEqual({ context: "1m", reasoning: "extra-high", fast: "false" });
  expect(await pi.command("/cursor fast")).toBe("Fast is on, at a higher price. gpt-5.5@1m has no fast tier.");
  expect(pi.footer()).toBeUndefined();

  await select("gpt-5.5");
  await pi.send("set_thinking_level", { level: "off" });
  expect(await sent()).toEqual({ context: "272k", reasoning: "none", fast: "true" });
  expect(pi.footer()).toBe("Cursor: fast");
  await pi.command("/cursor fast");
  expect([(await sent()).fast, pi.footer()]).toEqual(["false", undefined]);
  await select("gpt-5.5:fast");
  expect((await sent()).fast).toBe("true");
  expect(await pi.command("/cursor fsat")).toMatch(/no "fsat"\. Use one of: status, fast/);
});

test.each([
  ["--cursor-fast", ["--cursor-fast"], {}],
  ["the fast setting", [], { ANYCURSOR_FAST: "true" }],
])("%s starts fast, and /cursor fast off ends that", async (_, args, env) => {
  const { rpc, standIn } = await setUpPi();
  const pi = rpc(args, env);
  expect((await pi.say("Hi")).responseModel).toBe("composer-2.5:fast");
  await pi.command("/cursor fast off");
  await pi.say("Hi");
  expect(standIn.requests.map((run) => paramsOf(run).fast)).toEqual(["true", "false"]);
});

test("pi's stored key goes first, and /cursor refresh shows that account's new model now and after a restart", async () => {
  const { rpc, run, standIn, world } = await setUpPi();
  writeFiles(world.home, { ".pi/agent/auth.json": JSON.stringify({ cursor: { type: "api_key", key: "key-in-pi" } }) });
  const pi = rpc();
  expect(await pi.command("/cursor")).toMatch(/user@example.test \(pi's stored key\)\nModels: \d+, the shipped list/);
  standIn.models = [...standIn.models, NEW_MODEL];
  expect(await pi.command("/cursor refresh")).toContain("added: nova-1");
  expect((await pi.models()).map(({ id }) => id)).toContain("nova-1");
  const models = standIn.models;
  standIn.models = [];
  expect(await pi.command("/cursor refresh")).toContain("its list of models is empty");
  standIn.models = models;

  expect(await run(["--model", "cursor/nova-1", "-p", "TEXT Hi"])).toEqual({ stdout: "Hi\n", stderr: "", code: 0 });
  expect(standIn.requests).toMatchObject([{ apiKey: "key-in-pi", model: { id: "nova-1" } }]);
});

test("pi's own refresh asks Cursor only while the list is stale, and leaves no process", async () => {
  const { rpc, standIn, world } = await setUpPi({ standIn: { models: [NEW_MODEL] } });
  const pi = rpc(HELPER);
  await pi.command("/go-online");
  await pi.command("/go-online");
  expect((await pi.models()).map(({ id }) => id)).toEqual(["nova-1"]);
  expect(standIn.calls.filter(({ path }) => path === "/v1/models")).toHaveLength(1);
  // The other one is the session's own, started ahead of its first prompt.
  expect([world.engines().length, world.engines().filter(isAlive).length]).toEqual([2, 1]);
});

test("the login made by `anycursor login` serves pi too", async () => {
  const { run, standIn, world } = await setUpPi();
  const env = { CURSOR_API_KEY: "" };
  expect((await run(["-p", "/cursor status"], env)).stderr).toContain("not signed in. Run /login cursor.");
  await runCommand(world, ["login", "--key"], { input: "key-from-login", env });
  expect((await run(["-p", "TEXT Hi"], env)).stdout).toBe("Hi\n");
  expect(standIn.requests.map(({ apiKey }) => apiKey)).toEqual(["key-from-login"]);
});

test("variables stored with pi's sign-in, or given with one call, override the process's", async () => {
  const { rpc, standIn, world } = await setUpPi();
  const [stored, perCall] = [await worldForTest(), await worldForTest()];
  const env = { CURSOR_API_KEY: "scoped-key-0001", CURSOR_BACKEND_URL: stored.standIn.url, ANYCURSOR_HTTP1: "true" };
  writeFiles(world.home, { ".pi/agent/auth.json": JSON.stringify({ cursor: { type: "api_key", env } }) });
  const pi = rpc(HELPER);
  expect((await pi.say("TEXT Hi")).text).toBe("Hi");
  expect([pi.footer(), world.engines().length]).toEqual(["Cursor: HTTP/1.1", 1]);

  const override = JSON.stringify({ CURSOR_BACKEND_URL: perCall.standIn.url });
  expect(await pi.command(`/aside-with-env ${override}`)).toBe("Aside");
  const keysAt = ({ requests }) => requests.map(({ apiKey }) => apiKey);
  expect([standIn, stored.standIn, perCall.standIn].map(keysAt)).toEqual([
    [],
    ["scoped-key-0001"],
    ["scoped-key-0001"],
  ]);
  await pi.quit();
  expect(world.engines().filter(isAlive)).toEqual([]);
});
