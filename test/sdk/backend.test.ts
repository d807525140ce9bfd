// What the SDK backend puts on the wire and reads from it, with no core in between.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { SdkBackend } from "../../dist/backends/sdk/sdk-backend.js";
import { findPaths } from "../../dist/system/paths.js";
import { Redactor } from "../../dist/system/redact.js";
import { promptScript } from "../stand-in/index.ts";
import { createWorld, filesUnder, KEY, NEW_MODEL, ruleOf } from "../support/world.ts";

const MODEL = { id: "composer-2.5", params: [], window: 200_000 };
const TOOLS = [{ name: "read", inputSchema: { type: "object" } }];

let world, standIn, backend;
beforeAll(async () => {
  world = await createWorld();
  standIn = world.standIn;
  const redactor = new Redactor();
  backend = new SdkBackend({ env: world.env, paths: findPaths(world.env), log() {}, team: 42, redactor }, redactor);
});
afterAll(async () => {
  await backend.close();
  await world.close();
});
beforeEach(() => Object.assign(standIn, { script: promptScript, hang: () => false }));

/** Runs to the end, answering every call, and gives the events and what the stand-in saw. */
function play(text, request = {}) {
  const events = [];
  return new Promise((resolve) => {
    const run = backend.start(
      { prompt: { text, images: [] }, model: MODEL, tools: [], apiKey: KEY, ...request },
      (event) => {
        events.push(event);
        if (event.type === "call") run.answer(event.id, { content: [], isError: false });
        if (["finished", "failed"].includes(event.type))
          resolve({ events, last: event, wire: standIn.requests.at(-1) });
      },
    );
  });
}

const usageEvents = ({ events }) => events.filter(({ usage }) => usage);

test("Max Mode is asked for only when the selection says so", async () => {
  expect((await play("Hi", { model: { ...MODEL, maxMode: true } })).wire.model.maxMode).toBe(true);
  expect((await play("Hi")).wire.model.maxMode).toBeFalsy();
});

test("the team goes with runs and with every account call", async () => {
  const { wire } = await play("Hi");
  await backend.identify(KEY);
  await backend.listModels(KEY, { background: false });
  await backend.billedFor(wire.conversationId, KEY);
  const rest = standIn.calls.filter(({ path }) => path.startsWith("/v1/"));
  expect(new Set(rest.map(({ path }) => path.split("/").at(-1)))).toEqual(new Set(["me", "models", "usage"]));
  expect(new Set([wire.team, ...rest.map(({ headers }) => headers["x-cursor-team-id"])])).toEqual(new Set(["42"]));
});

test("usage comes for each model call, or else as the turn's total, and never as both", async () => {
  const detailed = await play("CALL read {}", { tools: TOOLS });
  const agentId = detailed.wire.conversationId;
  const [first, second] = detailed.wire.reported.map(({ input }) => input);
  expect(usageEvents(detailed)).toMatchObject(
    [first, second].map((input) => ({ type: "model-call-ended", agentId, usage: { input, output: 10 } })),
  );

  standIn.script = (run) => ((run.reportsModelCalls = false), promptScript(run));
  const totalled = await play("CALL read {}", { tools: TOOLS });
  expect(usageEvents(totalled)).toMatchObject([
    { type: "run-totalled", agentId: totalled.wire.conversationId, usage: { input: first + second, output: 20 } },
  ]);
});

test("the billed cost is Cursor's figure, and is absent where Cursor has none", async () => {
  const [billed, pending] = [(await play("Hi")).wire.conversationId, (await play("Hi")).wire.conversationId];
  standIn.billing = (agentId) => (agentId === billed ? { rawCostCents: 12.5, chargedCents: 9.25 } : undefined);
  const bills = await Promise.all([billed, pending, "agent-unknown"].map((id) => backend.billedFor(id, KEY)));
  expect(bills).toEqual([{ chargedCents: 9.25 }, undefined, undefined]);
  await expect(backend.billedFor(billed, "invalid-key")).rejects.toMatchObject({ code: "key-rejected" });
});

describe("an abort", () => {
  test("ends an account call that Cursor does not answer", async () => {
    const abort = new AbortController();
    standIn.hang = (path) => path === "/v1/me" && (abort.abort(new Error("Enough")), true);
    await expect(backend.identify(KEY, abort.signal)).rejects.toThrow("Enough");
    await expect(backend.listModels(KEY, { background: false, signal: abort.signal })).rejects.toThrow("Enough");
  });

  test("leaves no login behind, even if the page is approved afterwards", async () => {
    const abort = new AbortController();
    let page;
    const login = backend.login((url) => ((page = url), abort.abort(new Error("Enough"))), abort.signal);
    await expect(login).rejects.toThrow("Enough");
    // The engine takes its commands in order, so it has seen the abort once it has answered this.
    await backend.identify(KEY);
    await fetch(page);
    await backend.loginByBrowser((url) => void fetch(url), { remember: false });
    expect(filesUnder(join(world.home, ".cursor/sdk"))).toEqual([]);
  });
});

describe("web search", () => {
  const SOURCES = [
    { title: "Tea [a drink]", url: "https://tea.test/wiki/Tea_(drink)" },
    { title: "Leaves", url: "https://leaves.test/" },
  ];
  const search = async (run) => run.text(String(await run.own.webSearch("what is tea", SOURCES)));

  test.each([
    ["with no other tool", [], []],
    ["beside the host's tools", TOOLS, ["mcp_tool_call"]],
  ])("is allowed %s, and gives its query and sources", async (_, tools, others) => {
    standIn.script = search;
    const { last, wire } = await play("Go", { webSearch: true, tools });
    expect(last.lateCards).toMatchObject([
      { kind: "web-search", state: "done", subject: "what is tea", sources: SOURCES },
    ]);
    expect(wire.allowedTools.filter((name) => !name.includes("_mcp_") && name !== "mcp_auth_tool_call")).toEqual([
      ...others,
      "web_search_tool_call",
    ]);
    expect(ruleOf(wire)).toContain("web search");
  });

  test("holds for one run of an agent, and opens no way to the disk", async () => {
    const project = world.project();
    const agent = { id: "agent-searching", home: project.folder.replace("project", "agent"), hasHistory: false };
    mkdirSync(agent.home);
    standIn.script = async (run) => {
      await run.native("shell", { command: `touch ${project.folder}/made` });
      await search(run);
    };
    const asked = await play("Go", { agent, workspace: project.folder, webSearch: true });
    const unasked = await play("Go", { agent: { ...agent, hasHistory: true }, workspace: project.folder });
    expect([asked, unasked].map(({ events }) => events.find(({ type }) => type === "text").delta)).toEqual([
      "true",
      "false",
    ]);
    expect([asked.last.lateCards.length, unasked.last.lateCards, project.status()]).toEqual([1, undefined, []]);
  });
});

test("a model that Cursor has just added works in an engine that has listed the older ones", async () => {
  const model = { ...MODEL, id: NEW_MODEL.id };
  expect((await play("Hi", { model })).last.error.code).toBe("unknown-model");
  standIn.models = [...standIn.models, NEW_MODEL];
  expect(await play("Hi", { model })).toMatchObject({ last: { type: "finished" }, wire: { model: { id: model.id } } });
});

test("a model with no project is told that Cursor's path for it is made up", async () => {
  const { wire } = await play("Hi");
  expect(wire.workspacePaths).toEqual(["/workspace"]);
  expect(ruleOf(wire)).toMatch(/folder is unknown.*\/workspace is a placeholder/s);
});
