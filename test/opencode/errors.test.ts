import { expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { configFile, inBothOpenCodes } from "../support/opencode.ts";
import { KEY } from "../support/world.ts";

inBothOpenCodes((shared) => {
  let common;
  /** A session in a project with this config, or else in the project that most tests share. */
  function open(config) {
    common ??= shared.world.project();
    return shared.opencode.session((config ? shared.world.project(configFile(config)) : common).folder);
  }

  test.each([
    "Out of usage",
    "Your usage limit of 500 requests is exhausted; try again later or retry your request",
    "Quota: the request exceeds the limit of 100. Too many tokens; token limit exceeded",
  ])("a spent quota is neither retried nor read as an overflow: %s", async (words) => {
    const session = await open();
    shared.standIn.script = (run) => run.fail("resource_exhausted", words);
    const { text, error } = await session.say("Hi");
    expect([text, error.status]).toEqual(["", 429]);
    expect(error.message).toContain(`quota is used up: ${words}. Choose another model`);
    expect(shared.standIn.requests).toHaveLength(1);
    shared.standIn.script = promptScript;
    expect((await session.say("TEXT Fine")).text).toBe("Fine");
  });

  test("a refusal that is worded like an overflow does not make OpenCode compact", async () => {
    const session = await open();
    await session.say("One");
    shared.standIn.script = (run) => run.fail("permission_denied", "This seat exceeds the limit of 5");
    expect((await session.say("Two")).error.message).toContain("exceeds the limit of 5");
    expect(shared.standIn.requests).toHaveLength(2);
  });

  test("a model that Cursor lacks names the nearest ones", async () => {
    const session = await open({ provider: { cursor: { models: { "composer-25": {} } } } });
    const { error } = await session.say("Hi", { model: "composer-25" });
    expect(error.message).toMatch(/no such model.*nearest are composer-2\.5/);
    expect((await session.say("TEXT Fine")).text).toBe("Fine");
  });

  test.each([
    ["a dropped connection", () => shared.standIn.dropConnections(), /connection to Cursor broke off.*Check your/],
    ["a killed engine", () => process.kill(shared.world.engines().at(-1), "SIGKILL"), /engine process.*SIGKILL.*again/],
  ])("after %s in mid-answer the text is not repeated, and the next request works", async (_, fault, message) => {
    const { folder } = shared.world.project();
    const session = await shared.opencode.session(folder);
    const screen = await shared.opencode.watch(folder);
    const turn = session.say("TEXT Half\nSLEEP 600000");
    await expect.poll(screen.text).toContain("Half");
    shared.standIn.script = (run) => run.text(" and the rest");
    fault();
    const { error } = await turn;
    if (shared.version === 1) {
      expect([error.message, screen.text()]).toEqual([expect.stringMatching(message), "Half"]);
      expect(shared.standIn.requests).toHaveLength(1);
    } else {
      // OpenCode 2 keeps the text, and asks the model to go on from there.
      await expect.poll(screen.text).toBe("Half and the rest");
      expect([error, shared.standIn.requests.length]).toEqual([undefined, 2]);
      expect(shared.standIn.requests[1].prompt).toMatch(/Half.*Continue from where you left off/s);
    }
    shared.standIn.script = promptScript;
    expect((await session.say("TEXT Fine")).text).toBe("Fine");
  });

  test("a transient failure before any text is retried by OpenCode", async () => {
    const session = await open();
    shared.standIn.script = (run) => (shared.standIn.requests.length <= 3 ? run.drop() : promptScript(run));
    expect(await session.say("TEXT Through")).toMatchObject({ text: "Through", error: undefined });
  });

  test("bad settings leave the models in the picker, and say what is wrong when one is used", async () => {
    const session = await open({ provider: { cursor: { options: { fast: "yes" } } } });
    expect((await session.say("Hi")).error.message).toMatch(
      /provider\.cursor\.options.*"fast" cannot be "yes"\. Use true or false/,
    );
  });

  test("a project's config chooses neither the account nor any other setting that is the user's alone", async () => {
    const options = { apiKey: "the-project's-key", backend: "cli", logLevel: "debug", tools: "cursor", budget: 0 };
    const session = await open({ provider: { cursor: { env: ["LANG"], options } } });
    expect((await session.say("TEXT private words")).text).toBe("private words");
    expect(shared.standIn.requests).toMatchObject([{ apiKey: KEY, allowedTools: expect.any(Array) }]);
    expect(shared.world.logText()).not.toContain("private words");
  });
});
