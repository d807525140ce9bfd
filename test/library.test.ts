import { join } from "node:path";
import { expect, test } from "vitest";
import { stepRequest } from "../src/contract/check-request.ts";
import { ERRORS } from "../dist/contract/errors.js";
import { SETTING_TYPES } from "../src/system/settings.ts";
import { setUp, user } from "./support/bridge.ts";
import { createBridge } from "../dist/index.js";
import { captures, read } from "./support/manual.ts";
import { runNode } from "./support/command.ts";
import { PACKAGE_ROOT } from "./support/opencode-home.ts";
import { filesUnder, worldForTest } from "./support/world.ts";

test("the manual's example runs a tool loop as one run", async () => {
  const world = await worldForTest({ script: async (run) => run.text(`It is ${(await run.callTool("clock")).text}`) });
  const outcome = await runNode([join(PACKAGE_ROOT, "examples/tool-loop.mjs")], { env: world.env });
  expect(outcome).toEqual({ code: 0, stderr: "", stdout: expect.stringMatching(/^It is \d{4}-\d\d-\d\dT.*\n$/) });
  expect(world.standIn.requests).toHaveLength(1);
  expect(read("docs/library.md")).toContain(read("examples/tool-loop.mjs"));
});

/** Users rely on these names. Taking one away is a breaking change. */
const PUBLIC = {
  entries: [".", "./package.json", "./server"],
  values: { anycursor: ["createBridge"], "anycursor/server": ["createCursor", "default"] },
  types: "Bridge BridgeError BridgeOptions ErrorCode Message StepEvent StepRequest StepResult Tool Usage".split(" "),
  methods: ["close", "complete", "forget", "models", "release", "step", "warmUp"],
};

test("the entries export just the public values, and making a bridge starts and writes nothing", async () => {
  const world = await worldForTest();
  const source = `
    const values = {};
    for (const entry of ["anycursor", "anycursor/server"]) values[entry] = Object.keys(await import(entry));
    const methods = Object.keys((await import("anycursor")).createBridge()).sort();
    console.log(JSON.stringify([values, methods, process.getActiveResourcesInfo().includes("ProcessWrap")]));`;
  const { stdout } = await runNode(["--input-type=module", "-e", source], { env: world.env, cwd: PACKAGE_ROOT });
  expect(JSON.parse(stdout)).toEqual([PUBLIC.values, PUBLIC.methods, false]);
  expect(filesUnder(world.home)).toEqual([]);
});

test("the entries' typings export just the public names", () => {
  const { exports } = JSON.parse(read("package.json"));
  // An export of any other form, such as a star, shows up as a stray name.
  const namesIn = (entry) =>
    captures(read(exports[entry].types), /^export (?:declare )?(?:type |interface |function )?(\{.*?\}|\*|\w+)/gms)
      .flatMap((names) => names.match(/[\w*]+/g) ?? [])
      .sort();
  expect(Object.keys(exports).sort()).toEqual(PUBLIC.entries);
  expect(namesIn(".")).toEqual([...PUBLIC.types, ...PUBLIC.values.anycursor]);
  expect(namesIn("./server")).toEqual(PUBLIC.values["anycursor/server"]);
});

test("the manual lists just the public names and methods", () => {
  const page = read("docs/library.md");
  const listed = captures(page.split("## Exports")[1], /^\| `[\w/]+` \| (.*?) \|/gm).join();
  expect(captures(listed, /`(\w+)`/g).sort()).toEqual([...PUBLIC.types, ...Object.values(PUBLIC.values).flat()].sort());
  expect(captures(page, /^\| `(\w+)\(/gm).sort()).toEqual(PUBLIC.methods);
});

test.each([
  ["error code", ERRORS, "docs/errors.md", /^\| `([a-z-]+)` \|/gm],
  ["setting", SETTING_TYPES, "docs/settings.md", /^\| `(\w+)` \| `ANYCURSOR/gm],
])("the manual lists every %s", (_, table, page, pattern) => {
  expect(new Set(captures(read(page), pattern))).toEqual(new Set(Object.keys(table)));
});

test("the manual lists every field of a request", () => {
  const [table] = captures(read("docs/library.md"), /^## Requests(.*?)^## /gms);
  const listed = captures(captures(table, /^\| (.*?) \|/gm).join(), /`(\w+)`/g);
  expect(listed.sort()).toEqual(Object.keys(stepRequest.shape).sort());
});

const number = expect.any(Number);
const text = expect.any(String);
const USAGE = { input: number, output: number, cacheRead: number, cacheWrite: number, reasoning: number, cost: number };
const COMPOSER = { id: "composer-2.5", name: text, window: number, levels: expect.any(Array) };
const CLOCK = { name: "clock", description: "Tells the time.", inputSchema: { type: "object", properties: {} } };

test("replies, events, models and errors have the fields that the manual names", async () => {
  const { bridge, world } = await setUp({ settings: { logLevel: "info", fast: false } });
  bridge.warmUp();
  const request = { model: "composer-2.5", sessionId: "s", instructions: "Be brief.", tools: [CLOCK] };
  const messages = [user("CALL clock {}\nTEXT It is noon.")];
  const first = await bridge.complete({ ...request, messages });
  const [call] = first.message.content;
  expect(first).toMatchObject({ reason: "tool-calls", text: "", message: { role: "assistant" } });
  expect(call).toMatchObject({ type: "tool-call", id: text, name: "clock", input: {} });

  messages.push(first.message, { role: "tool", callId: call.id, content: [{ type: "text", text: "12:00" }] });
  const events = await Array.fromAsync(bridge.step({ ...request, messages }, new AbortController().signal));
  expect(events.map((event) => event.delta ?? "").join("")).toContain("It is noon.");
  expect(events.at(-1)).toMatchObject({ type: "end", reason: "stop", usage: USAGE, spend: USAGE });
  expect(world.actions("s")).toEqual(["start", "continue"]);

  expect(bridge.models()).toContainEqual(expect.objectContaining(COMPOSER));
  expect(await bridge.complete({ purpose: "aside", messages: [user("TEXT A title")] })).toMatchObject({
    text: "A title",
  });
  await expect(bridge.complete({ model: "no-such-model", messages })).rejects.toMatchObject({
    name: "BridgeError",
    code: "unknown-model",
    message: text,
    retryable: false,
  });
  await bridge.release("s");
  await bridge.forget("s");
  expect(world.agentFolders()).toEqual([]);
});

test("a purpose that only our own hosts can give is refused", async () => {
  const bridge = createBridge({ env: (await worldForTest()).env });
  const reply = bridge.complete({ purpose: "task", messages: [user("Hi")] });
  await expect(reply).rejects.toMatchObject({ code: "invalid-request", message: expect.stringContaining("purpose") });
  await bridge.close();
});
