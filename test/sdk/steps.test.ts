import { describe, expect, onTestFinished, test, vi } from "vitest";
import { assistant, chat, result, setUp, useBridge, user } from "../support/bridge.ts";
import { PNG, ruleOf } from "../support/world.ts";

const IMAGE = { type: "image", mediaType: "image/png", data: PNG };
const never = () => new Promise(() => {});

const begin = useBridge();

// test/contract has the same cases on HTTP/1.1.
describe("on HTTP/2", () => {
  const beginOnHttp2 = useBridge({ http2: true });

  test("a tool loop is one run, and a follow-up sends only the new message", async () => {
    const { bridge, standIn, actions } = await beginOnHttp2();
    const talk = chat(bridge);
    const first = await talk.step(user('THINK 2\nTEXT Looking.\nCALL read {"path":"a"}\nCALL write {"path":"b"}'));
    expect(first.events.filter(({ type }) => type === "thinking").map(({ delta }) => delta)).toEqual([
      "thought0 ",
      "thought1 ",
    ]);
    expect(first).toMatchObject({ reason: "tool-calls", text: "Looking." });
    expect(first.calls.map(({ name, input }) => [name, input])).toEqual([
      ["read", { path: "a" }],
      ["write", { path: "b" }],
    ]);
    for (const call of first.calls) expect(call.id).toMatch(/^[\w-]{8,24}$/);

    const [read, write] = first.calls;
    const second = await talk.step({ ...result(write, "no"), isError: true }, result(read, "A"));
    expect(second).toMatchObject({ reason: "stop", text: "[read returned: A][write failed: no]" });
    expect(standIn.requests).toMatchObject([{ transport: "http/2.0" }]);

    await talk.step(user("And now?"));
    const [opening, followUp] = standIn.requests;
    expect(followUp).toMatchObject({ prompt: "And now?", conversationId: opening.conversationId });
    expect(followUp.history.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "assistant"]);
    expect(actions()).toEqual(["start", "continue", "follow-up"]);
    // One for our list and one for the SDK's own check, not one for each run.
    expect(standIn.calls.filter(({ path }) => path === "/v1/models")).toHaveLength(2);
  });

  test("text arrives as it was sent: repeats, line separators and a megabyte of multi-byte characters", async () => {
    const deltas = ["ha", "ha", "\n", "\n", "\u2028", "日本語🙂".repeat(80_000)];
    const { bridge } = await beginOnHttp2((run) => deltas.forEach((delta) => run.text(delta)));
    expect((await chat(bridge).step(user("Go\u2028on"))).text).toBe(deltas.join(""));
  });

  test("an abort closes the stream, and the next step restates the aborted turn", async () => {
    const script = (run) => (run.prompt === "Long" ? (run.text("Partial"), never()) : run.text("Done"));
    const { bridge, standIn } = await beginOnHttp2(script);
    const talk = chat(bridge);
    await talk.step(user("First"));
    talk.onEvent = (_, abort) => abort();
    expect(await talk.step(user("Long"))).toMatchObject({ reason: "aborted", text: "Partial" });
    await standIn.requests[1].ended;

    talk.onEvent = undefined;
    expect((await talk.step(user("Next"))).text).toBe("Done");
    const { prompt, conversationId } = standIn.requests[2];
    expect(conversationId).toBe(standIn.requests[0].conversationId);
    expect(prompt).toMatch(/may already have.*user\nLong\n.*assistant\nPartial\n<\/record-\w+>\n\nNext$/s);
    expect(prompt).not.toContain("First");
  });
});

test("instructions are a rule, and the model also reads those of a later turn", async () => {
  const { bridge, standIn } = await begin();
  const talk = chat(bridge, { instructions: "Speak Dutch.", workspace: "/p" });
  await talk.step(user("One"));
  Object.assign(talk.request, { instructions: "Speak Greek.", tools: [], model: "gpt-5.5" });
  await talk.step(user("Two"));

  const [first, second] = standIn.requests;
  expect(first).toMatchObject({
    prompt: "One",
    workspacePaths: ["/p"],
    context: { rules: [{ kind: { always: {} } }] },
  });
  expect(ruleOf(first)).toMatch(/Speak Dutch.*folder is \/p\..*## read\nDoes a read\.\n{"type":"object"}/s);
  expect(second).toMatchObject({ prompt: expect.stringMatching(/Two$/), model: { id: "gpt-5.5" } });
  expect(second.view.text).toContain("Speak Greek.");
  const extras = ["list_mcp_resources_tool_call", "read_mcp_resource_tool_call", "mcp_auth_tool_call"];
  expect(extras.filter((name) => first.offers(name))).toEqual([]);
  expect([first.offers("mcp_tool_call"), first.offers("get_mcp_tools_tool_call")]).toEqual([true, true]);
  expect(second.allowedTools).toEqual([]);
});

test("a look-up of one schema does not bring every tool's description with it", async () => {
  const { bridge } = await begin((run) => run.text(run.lookUpSchema("tool0")));
  const description = "It does this and that. ".repeat(50);
  const tools = Array.from({ length: 30 }, (_, n) => ({ name: `tool${n}`, description, inputSchema: { title: "S" } }));
  const { text } = await chat(bridge, { tools }).step(user("Hi"));
  expect(text).toContain('{"title":"S"}');
  expect(text.length).toBeLessThan(1500);
});

test.each(["/", "/tmp", "/tmp/a b", "C:\\Users\\Sam Lee\\app", "/srv/app/"])(
  "a project at %s is named to the model",
  async (workspace) => {
    const { bridge, standIn } = await begin();
    expect((await chat(bridge, { workspace }).step(user("Hi"))).reason).toBe("stop");
    expect(ruleOf(standIn.requests[0])).toContain(`folder is ${workspace}.`);
  },
);

test("images arrive in prompts and results, and again after a rebuild", async () => {
  const { bridge, standIn } = await begin();
  const talk = chat(bridge);
  const { calls } = await talk.step(user("CALL read {}", IMAGE));
  await talk.step(result(calls[0], "A screenshot", IMAGE));
  await bridge.forget("session");
  await talk.step(user("What was in them?"));

  const sent = { mimeType: "image/png", data: PNG };
  const [first, rebuilt] = standIn.requests;
  expect(first.images).toEqual([sent]);
  expect(first.toolCalls[0].result.images).toEqual([sent]);
  expect(rebuilt.images).toEqual([sent, sent]);
  expect(rebuilt.prompt).toMatch(/\[attached image 1].*A screenshot\n\[attached image 2]/s);
});

test("usage is one model call's, and spend counts every call once", async () => {
  async function script(run) {
    for (const input of [500_000, 540_000]) {
      run.usage({ input, output: 1 });
      await run.callTool("read");
    }
    run.usage({ input: 60_000, output: 7, cacheRead: 50_000, reasoning: 2 });
    run.text("Done");
  }
  const talk = chat((await begin(script)).bridge);
  const steps = [await talk.step(user("Go"))];
  while (steps.at(-1).calls.length > 0) steps.push(await talk.step(result(steps.at(-1).calls[0], "ok")));
  expect(steps.map(({ usage }) => usage?.input)).toEqual([undefined, 500_000, 60_000]);
  expect(steps.map(({ spend }) => spend?.input)).toEqual([undefined, 500_000, 600_000]);
  expect(steps[2].usage).toMatchObject({ input: 60_000, output: 7, cacheRead: 50_000, cacheWrite: 0, reasoning: 2 });
});

test.each([
  ["the count comes first", { listed: "before" }],
  ["no count comes", { listed: false }],
  ["the count includes schema look-ups", { lookups: 2 }],
  ["calls come long after one another", { listed: false, gapMs: 400 }],
])("parallel calls all reach the host once when %s", async (_, options) => {
  const names = ["read", "write", "read"];
  const script = async (run) =>
    run.text(
      (
        await run.callTools(
          names.map((name, n) => ({ name, args: { n } })),
          options,
        )
      )
        .map(({ text }) => text)
        .join(),
    );
  const { bridge, standIn } = await begin(script);
  const talk = chat(bridge);
  const calls = [];
  let step = await talk.step(user("Go"));
  while (step.reason === "tool-calls") {
    calls.push(...step.calls);
    step = await talk.step(...step.calls.map((call) => result(call, `r${call.input.n}`)));
  }
  expect(calls.map(({ name }) => name)).toEqual(names);
  expect(step.text).toBe("r0,r1,r2");
  expect(standIn.requests).toHaveLength(1);
});

test("a run stays parked for 59 minutes; after an hour it is released, and a late result is restated", async () => {
  const { bridge, standIn, world } = await setUp();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const talk = chat(bridge);
  const first = await talk.step(user("CALL read {}\nTEXT More.\nCALL write {}"));
  vi.advanceTimersByTime(59 * 60_000);
  const second = await talk.step(result(first.calls[0], "Slow"));
  vi.advanceTimersByTime(60 * 60_000);
  await standIn.requests[0].ended;
  await talk.step(result(second.calls[0], "Late"));
  expect(world.actions("session")).toEqual(["start", "continue", "catch-up"]);
  expect(standIn.requests[1].prompt).toContain("Late");
});

test("a run outlasts a new date in its instructions, but an added tool needs a new one", async () => {
  const { bridge, standIn, actions } = await begin();
  const talk = chat(bridge, { instructions: "It is day 1." });
  const first = await talk.step(user("CALL read {}\nTEXT More.\nCALL read {}"));
  talk.request.instructions = "It is day 2.";
  const second = await talk.step(result(first.calls[0], "One"));
  talk.request.tools = [...talk.request.tools, { name: "found", inputSchema: {} }];
  await talk.step(result(second.calls[0], "Two"));
  expect(actions()).toEqual(["start", "continue", "catch-up"]);
  expect(standIn.requests[1].tools.map(({ name }) => name)).toEqual(["read", "write", "found", "anycursor_read_more"]);
  expect(second.text).toMatch(/One.*from now on:\nIt is day 2\./s);
});

test("a message after the results steers the run", async () => {
  async function script(run) {
    await run.callTool("read");
    await run.waitForSteer();
    run.text(`Heard: ${run.takeSteers().join()}`);
  }
  const { bridge, standIn } = await begin(script);
  const talk = chat(bridge);
  const { calls } = await talk.step(user("Go"));
  expect((await talk.step(result(calls[0], "ok"), user("Use tabs"))).text).toBe("Heard: Use tabs");
  expect(standIn.requests).toHaveLength(1);
});

test("a steer that the run does not take is sent on within the step, as a new paragraph", async () => {
  const script = async (run) =>
    run.prompt === "Go" ? (await run.callTool("read"), run.text("Done.")) : run.text("Tabs it is.");
  const { bridge, standIn, actions } = await begin(script);
  const talk = chat(bridge);
  const { calls } = await talk.step(user("Go"));
  expect((await talk.step(result(calls[0], "ok"), user("Use tabs"))).text).toBe("Done.\n\nTabs it is.");
  await talk.step(user("Thanks"));
  expect(standIn.requests.map(({ prompt }) => prompt)).toEqual(["Go", "Use tabs", "Thanks"]);
  expect(actions()).toEqual(["start", "continue", "follow-up"]);
});

describe("a history larger than the window", () => {
  const toolTurn = (id, output) => [
    { role: "assistant", content: [{ type: "tool-call", id, name: "read", input: {} }] },
    result({ id }, output),
  ];

  test("has its oldest tool output shortened, visibly", async () => {
    const { bridge, standIn } = await begin();
    const [old, recent] = ["o".repeat(400_000), "r".repeat(300_000)];
    await chat(bridge).step(user("Go"), ...toolTurn("a", old), ...toolTurn("b", recent), user("Next"));
    const { prompt } = standIn.requests[0];
    expect(prompt).toContain("[Shortened to fit the context window: 399700 characters");
    expect([prompt.includes(old), prompt.includes(recent)]).toEqual([false, true]);
  });

  test("is an overflow if that is not enough, and a new message that Cursor cuts without a word fails", async () => {
    const { bridge, standIn } = await setUp();
    const large = "word ".repeat(200_000);
    expect((await chat(bridge).step(user(large), assistant("Yes"), user("Next"))).error.code).toBe("context-overflow");
    expect((await chat(bridge).step(user(large + large))).error.code).toBe("request-rejected");
    expect(standIn.requests).toEqual([]);
    standIn.habits.window = 56_000;
    const { error } = await chat(bridge).step(user(large.slice(0, 600_000)));
    expect([standIn.requests[0].view.wasCut, error.code]).toEqual([true, "request-rejected"]);
  });

  test("is summarised in smaller parts when Cursor's window proves smaller than ours", async () => {
    const lines = Array.from({ length: 3000 }, (_, n) => `line-${n}-${"x".repeat(40)}\n`);
    function script(run) {
      if (run.prompt.length > 60_000) return run.fail("invalid_argument", "Your conversation is too long");
      run.text(run.prompt.includes("<part>") ? "notes" : "The summary");
    }
    const { bridge, standIn } = await setUp({ standIn: { script } });
    const step = await chat(bridge, { purpose: "summary" }).step(
      user(`<conversation>\n${lines.join("")}</conversation>\nSum up.`),
    );
    expect(step.text).toBe("The summary");
    const taken = standIn.requests.filter(({ outcome }) => outcome === "finished").map(({ prompt }) => prompt);
    const covered = taken.join();
    expect(lines.filter((line) => !covered.includes(line))).toEqual([]);
    expect(taken.at(-1)).toMatch(/^<conversation>.*notes.*<\/conversation>\nSum up\.$/s);
    expect(step.spend.input).toBe(
      standIn.requests.flatMap((run) => run.reported).reduce((sum, { input }) => sum + input, 0),
    );
  });
});

test("an empty summary is a failure", async () => {
  const { bridge } = await begin(() => {});
  expect((await chat(bridge, { purpose: "summary" }).step(user("Sum up"))).error.message).toContain("came back empty");
});

test.each([
  [{ messages: [] }, "messages"],
  [{ messages: [{ role: "user", content: "Hi" }] }, "messages.0.content"],
  [{ messages: [user("Hi")], sesionId: "x" }, "sesionId"],
  [undefined, "request"],
])("a malformed request names its field and starts nothing: %j", async (request, field) => {
  const { bridge, world } = await setUp();
  await expect(bridge.complete(request)).rejects.toMatchObject({
    code: "invalid-request",
    message: expect.stringContaining(field),
  });
  expect(world.engines()).toEqual([]);
});
