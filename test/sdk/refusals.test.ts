// Cursor's failures in the shapes that the real service gives them, over the wire and through the real SDK.
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { chat, setUp, user } from "../support/bridge.ts";
import { KEY, writeFiles } from "../support/world.ts";

let world, standIn, bridge, open, close;
beforeAll(async () => ({ world, standIn, bridge, open } = await setUp({ finished: (end) => (close = end) })));
afterAll(() => close());

let sessions = 0;

/** Fails the second turn of a conversation, and gives the error and the runs that the failure led to. */
async function failSecondTurn(script) {
  const talk = chat(bridge, { sessionId: `session-${++sessions}` });
  standIn.script = promptScript;
  await talk.step(user("TEXT Remember this"));
  standIn.requests.length = 0;
  standIn.script = script;
  const { error } = await talk.step(user("Next"));
  return { error, runs: standIn.requests };
}

const resends = (runs) => runs.map(({ prompt }) => prompt).filter((prompt) => prompt.includes("Remember this"));

test.each([
  ["You've hit your usage limit", "Your context window allowance exceeds the limit of 500", "quota-spent", /raise/],
  ["Daily allowance gone", "Buy credits to go on", "quota-spent", /raise/],
  ["You have an unpaid invoice", "It is 3 days late", "quota-spent", /Settle the payment/],
  ["Rate limit exceeded", "Slow down", "rate-limited", /Wait/],
  ["Provider Error", "There is trouble connecting to the model provider", "service-failed", /another provider/],
  ["Provider Error", "Too many MCP tools for Nova", "request-rejected", /Turn off some tools/],
  ["Your conversation is too long", "Start a new one", "context-overflow", /Compact/],
  ["Model not available", "This model provider doesn't serve your region", "access-denied", /another provider/],
  ["Named models unavailable", "Nova needs a paid plan", "access-denied", /`auto`/],
  ["Max Mode Required", "Nova needs it", "access-denied", /`@1m`.*cost more/],
  ["Model Blocked", "Nova is off for this team", "access-denied", /admin/],
  ["Request blocked", "It asks how to get round a usage limit", "request-rejected", /Reword/],
])("the refusal %j, %j is %s, and sends no history again", async (title, detail, code, remedy) => {
  const { error, runs } = await failSecondTurn((run) => run.refuse(title, detail));
  expect(error).toMatchObject({
    code,
    problem: expect.stringContaining(detail),
    remedy: expect.stringMatching(remedy),
  });
  expect(resends(runs)).toEqual([]);
});

test("a client that is too old is told to update, although only an action marks that refusal as final", async () => {
  const details = { error: 28, title: "Update Required", detail: "This client is from last year", action: "payment" };
  const { error, runs } = await failSecondTurn((run) => run.fail("resource_exhausted", "Error", details));
  expect(error).toMatchObject({
    code: "outdated-client",
    message: expect.stringMatching(/last year.*Update anycursor/),
  });
  expect(runs).toHaveLength(1);
});

test("a refusal that we do not know keeps Cursor's words, gets no advice, and is sent once", async () => {
  const { error, runs } = await failSecondTurn((run) =>
    run.refuse("Moon phase wrong", "Ask the billing desk of your proxy's region."),
  );
  expect(error).toMatchObject({
    code: "request-rejected",
    retryable: false,
    message: "Cursor refused the request: Moon phase wrong Ask the billing desk of your proxy's region.",
  });
  expect(runs).toHaveLength(1);
});

test.each([
  ["an overload", (run) => run.overload()],
  ["an outage that mentions a region", (run) => run.fail("unavailable", "no healthy upstream in your region")],
  ["a fault that mentions a limit", (run) => run.fail("internal", "billing could not read the usage limit")],
])("%s is transient, and sends no history again", async (_, script) => {
  const { error, runs } = await failSecondTurn(script);
  expect(error).toMatchObject({ code: "service-failed", retryable: true });
  expect(resends(runs)).toEqual([]);
});

test("the log has the id by which Cursor's support knows a failed run", async () => {
  const { runs } = await failSecondTurn((run) => run.refuse("Model Blocked"));
  expect(runs[0].requestId).toMatch(/^[\w-]{36}$/);
  expect(world.log().findLast(({ message }) => message === "run failed")).toMatchObject({
    code: "access-denied",
    requestId: runs[0].requestId,
  });
});

test("a fault in the engine's own code is a bug with its stack in the log, and the engine goes on", async () => {
  const preload = `const { posix } = require("node:path"); const { normalize } = posix;
    posix.normalize = function brokenOnPurpose(path) { return path === "/broken" ? path.no.such : normalize(path); };`;
  writeFiles(world.root, { "preload.cjs": preload });
  const faulty = open({ env: { NODE_OPTIONS: `--require ${join(world.root, "preload.cjs")}` } });
  const engines = world.engines().length;
  standIn.script = promptScript;
  const { error } = await chat(faulty, { sessionId: "bug", workspace: "/broken" }).step(user("Hi"));
  expect(error).toMatchObject({ code: "bug", retryable: false });
  expect(world.log().findLast(({ message }) => message === "engine fault").stack).toMatch(
    /^TypeError.*brokenOnPurpose/s,
  );
  expect((await chat(faulty, { sessionId: "bug" }).step(user("TEXT Fine"))).text).toBe("Fine");
  expect(world.engines()).toHaveLength(engines + 1);
});

test("a free plan is told what it can use", async () => {
  const free = await setUp({ standIn: { isFree: true } });
  expect((await chat(free.bridge).step(user("Hi"))).error).toMatchObject({
    code: "access-denied",
    remedy: expect.stringMatching(/free plan.*`backend` to `cli`.*`auto`/),
  });
});

test("a rejected key is named by where it came from", async () => {
  const login = { version: 1, backendUrl: standIn.url, apiKey: "invalid-stored", createdAtMs: 0 };
  writeFiles(world.home, { ".cursor/sdk/auth.json": JSON.stringify(login) });
  const remedyOn = async (on, request) => (await chat(on, request).step(user("Hi"))).error.remedy;
  const withVariable = open({ env: { CURSOR_API_KEY: "invalid-variable" } });
  expect(await remedyOn(withVariable)).toMatch(/key in CURSOR_API_KEY/);
  expect(await remedyOn(withVariable, { apiKey: "invalid-given" })).toMatch(/coding tool's sign-in/);
  expect(await remedyOn(open({ env: { CURSOR_API_KEY: "" } }))).toMatch(/stored login.*`anycursor login`/);
});

test("a login that has expired says so", async () => {
  const apiKeyExpiresAtMs = Date.UTC(2026, 0, 2);
  const login = { version: 1, backendUrl: standIn.url, apiKey: KEY, createdAtMs: 0, apiKeyExpiresAtMs };
  writeFiles(world.home, { ".cursor/sdk/auth.json": JSON.stringify(login) });
  expect((await chat(open({ env: { CURSOR_API_KEY: "" } })).step(user("Hi"))).error).toMatchObject({
    code: "not-signed-in",
    message: expect.stringMatching(/expired on 2026-01-02.*anycursor login/),
  });
});
