import { expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { configFile, useOpenCode } from "../support/opencode.ts";
import { KEY } from "../support/world.ts";

const shared = useOpenCode(() => ({ env: { CURSOR_API_KEY: undefined } }));
let project;

const open = () => shared.opencode.session(project.folder);
const readable = (error) => error.data.message.replaceAll("\u2060", "");

async function signIn(key) {
  await shared.opencode.call("PUT", "/auth/cursor", project.folder, { type: "api", key });
  await shared.opencode.call("POST", "/instance/dispose", project.folder);
}

// This one signs in for the tests that follow.
test("no key and a wrong key are errors, and a key entered in OpenCode's sign-in works", async () => {
  project = shared.world.project();
  expect((await shared.opencode.call("GET", "/provider/auth", project.folder)).cursor[0].type).toBe("api");
  const session = await open();
  const none = await session.say("Hi");
  expect([none.text, readable(none.error)]).toEqual(["", expect.stringMatching(/not signed in.*API key/)]);

  await signIn("invalid-key");
  const wrong = await session.say("Hi");
  expect([wrong.text, readable(wrong.error)]).toEqual([
    "",
    expect.stringMatching(/did not accept the API key.*Create a new key/),
  ]);

  await signIn(KEY);
  expect((await session.say("TEXT In")).text).toBe("In");
  expect(shared.standIn.requests).toMatchObject([{ apiKey: KEY }]);
});

test.each([
  "Out of usage",
  "Your usage limit of 500 requests is exhausted; try again later or retry your request",
  "Quota: the request exceeds the limit of 100. Too many tokens; token limit exceeded",
])("a spent quota is neither retried nor read as an overflow: %s", async (words) => {
  const session = await open();
  shared.standIn.script = (run) => run.fail("resource_exhausted", words);
  const { text, error } = await session.say("Hi");
  expect([text, error.name, error.data.statusCode]).toEqual(["", "APIError", 429]);
  expect(readable(error)).toContain(`quota is used up: ${words}. Choose another model`);
  expect(shared.standIn.requests).toHaveLength(1);
  shared.standIn.script = promptScript;
  expect((await session.say("TEXT Fine")).text).toBe("Fine");
});

test("a model that Cursor lacks names the nearest ones", async () => {
  const config = { provider: { cursor: { models: { "composer-25": {} } } } };
  const session = await shared.opencode.session(shared.world.project(configFile(config)).folder);
  expect(readable((await session.say("Hi", { model: "composer-25" })).error)).toMatch(
    /no such model.*nearest are composer-2\.5/,
  );
  expect((await session.say("TEXT Fine")).text).toBe("Fine");
});

test.each([
  [
    "a dropped connection",
    () => shared.standIn.dropConnections(),
    /connection to Cursor broke off.*Check your network/,
  ],
  ["a killed engine", () => process.kill(shared.world.engines().at(-1), "SIGKILL"), /engine process.*SIGKILL.*again/],
])("%s in mid-answer is an error, the text is not repeated, and the next request works", async (_, fault, message) => {
  const { folder } = shared.world.project();
  const session = await shared.opencode.session(folder);
  const events = await shared.opencode.watch(folder);
  const turn = session.say("TEXT Half\nSLEEP 600000");
  await expect.poll(() => events.map(({ properties }) => properties.delta)).toContain("Half");
  fault();
  const { text, error } = await turn;
  expect([text, readable(error), shared.standIn.requests.length]).toEqual(["Half", expect.stringMatching(message), 1]);
  expect((await session.say("TEXT Fine")).text).toBe("Fine");
});

test("a passing failure before any text is retried by OpenCode", async () => {
  const session = await open();
  shared.standIn.script = (run) => (shared.standIn.requests.length <= 3 ? run.drop() : promptScript(run));
  expect(await session.say("TEXT Through")).toMatchObject({ text: "Through", error: undefined });
});

test("bad settings leave the models in the picker, and say what is wrong when one is used", async () => {
  const config = { provider: { cursor: { options: { fast: "yes" } } } };
  const session = await shared.opencode.session(shared.world.project(configFile(config)).folder);
  expect(readable((await session.say("Hi")).error)).toMatch(
    /provider\.cursor\.options.*"fast" cannot be "yes"\. Did you mean true\? Use true or false/,
  );
});

test("a project's config cannot reach the settings that are the user's alone", async () => {
  const config = { provider: { cursor: { options: { logLevel: "debug", tools: "cursor" } } } };
  const session = await shared.opencode.session(shared.world.project(configFile(config)).folder);
  expect((await session.say("TEXT private words")).text).toBe("private words");
  expect(shared.world.logText()).not.toContain("private words");
});
