import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { result, user } from "../support/bridge.ts";
import { runNode } from "../support/command.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { filesUnder, isAlive, KEY, PNG, ruleOf, writeFiles } from "../support/world.ts";
import { actions, cli, newChat, open, openHostBridge, shareOneCli, warnings, withoutTools, world } from "./support.ts";

const IMAGE = { type: "image", mediaType: "image/png", data: PNG };
const never = () => new Promise(() => {});

function useFakeClock(toFake = ["setTimeout", "clearTimeout"]) {
  vi.useFakeTimers({ toFake, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

shareOneCli();

test("the CLI gets a private workspace, deny rules, a listed id, and no prompt or key among its arguments", async () => {
  writeFiles(world.home, { ".cursor/cli-config.json": '{"network":{"useHttp1ForAgent":true}}' });
  const talk = withoutTools({}, { model: "gpt-5.3-codex:fast", thinking: "xhigh", apiKey: KEY });
  talk.bridge = open({ settings: { backend: "cli" }, env: { ANYCURSOR_TOKEN: "our-token" } });
  await talk.step(user("A private matter"));
  const [{ argv, env, flags, config, cwd }] = cli.requests;
  expect(flags).toMatchObject({ model: "gpt-5.3-codex-xhigh-fast", trust: true, workspace: cwd });
  expect([flags.force, flags["allowed-tools"]]).toEqual([undefined, "mcp_tool_call,get_mcp_tools_tool_call"]);
  for (const path of [cwd, env.CURSOR_CONFIG_DIR, env.CURSOR_DATA_DIR]) expect(path).toContain(world.state);
  expect(config.permissions.deny).toEqual(expect.arrayContaining(["Shell(*)", "Write(/**)", "Read(/**)"]));
  expect(config.network.useHttp1ForAgent).toBe(true);
  expect([env.CURSOR_API_KEY, env.ANYCURSOR_TOKEN]).toEqual([KEY, undefined]);
  expect(argv.join() + world.logText()).not.toMatch(new RegExp(`private matter|${KEY}`));
  const stored = filesUnder(world.state).map((path) => readFileSync(path, "utf8"));
  for (const secret of [KEY, env.ANYCURSOR_RELAY_TICKET]) expect(stored.join()).not.toContain(secret);
});

test("a run's total is spend, with its cached tokens, and with no tool call it is the context's size", async () => {
  cli.script = (run) => {
    run.usage = { inputTokens: 31, outputTokens: 500, cacheReadTokens: 900_000, cacheWriteTokens: 69 };
  };
  const { usage, spend } = await withoutTools().step(user("word".repeat(1000)));
  expect(spend).toMatchObject({ input: 900_100, output: 500, cacheRead: 900_000, cacheWrite: 69 });
  expect(spend.cost).toBeCloseTo((100 * 0.5 + 900_000 * 0.2 + 500 * 2.5) / 1e6, 8);
  expect(usage.input).toBe(900_100);
});

describe("the end of a process", () => {
  test("one that stays after its result is stopped, with what it started", async () => {
    let child;
    cli.script = async (run) => ((child = await run.startChild()), run.text("Done"));
    expect(await withoutTools({ lingers: true }).step(user("Go"))).toMatchObject({ reason: "stop", text: "Done" });
    await expect.poll(() => [cli.requests[0].pid, child].filter(isAlive)).toEqual([]);
  });

  test("exit 1 after a whole answer is a success, and after half of one a failure", async () => {
    cli.script = (run) => (run.text("Answer"), run.closeAnswer(), run.quit(1, "You've hit your usage limit"));
    expect(await withoutTools().step(user("Go"))).toMatchObject({ reason: "stop", text: "Answer" });
    cli.script = (run) => (run.text("Ans"), run.quit(0));
    expect(await withoutTools().step(user("Go on"))).toMatchObject({ text: "Ans", error: { code: "cli-stopped" } });
    cli.script = (run) => (run.text("Ans"), run.closeAnswer(), run.fail("unavailable"));
    expect(await withoutTools().step(user("Once more"))).toMatchObject({ error: { code: "service-failed" } });
  });

  test.each([
    ["exits without reading its input", { exitsAtOnce: [1, "Headless use is off"] }, "request-rejected", /is off/],
    ["waits on the trust question", { distrusts: true }, "cli-unusable", /: ⚠ Workspace Trust Required\./],
    ["refuses the model on stdout", { lacksModel: true }, "unknown-model", /model: composer-2\.5\. Choose/],
  ])("one that %s gives a coded error", async (_, quirks, code, message) => {
    const { error } = await withoutTools(quirks).step(user("x".repeat(3_000_000)));
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(cli.processes.map(({ pid }) => isAlive(pid))).toEqual([false]);
  });

  test("one that never says a word is given up after a minute", async () => {
    useFakeClock();
    const step = withoutTools({ neverStarts: true }).step(user("Go"));
    while (cli.processes.length === 0) await new Promise(setImmediate);
    vi.advanceTimersByTime(60_000);
    expect((await step).error.code).toBe("stalled");
  });

  test("a parked one keeps no host alive, and goes with it", async () => {
    const host = `const { createBridge } = await import(${JSON.stringify(join(PACKAGE_ROOT, "dist/index.js"))});
      const request = { messages: [${JSON.stringify(user("CALL read {}"))}], tools: [{ name: "read", inputSchema: {} }] };
      console.log((await createBridge().complete(request)).reason);`;
    const { stdout } = await runNode(["--input-type=module", "-e", host], { env: world.env });
    expect(stdout).toBe("tool-calls\n");
    await expect.poll(() => [cli.requests[0].pid, cli.requests[0].relay].filter(isAlive)).toEqual([]);
  });
});

describe("a slow tool", () => {
  async function expectCatchUp(wait) {
    cli.script = async (run) => run.text(run.prompt === "Go" ? (await run.callTool("write")).text : "Caught up");
    const talk = newChat();
    const { calls } = await talk.step(user("Go"));
    await wait(cli.requests[0]);
    expect(await talk.step(result(calls[0], "Written late"))).toMatchObject({ text: "Caught up", calls: [] });
    const [first, second] = cli.requests;
    expect(second.flags.resume).toBe(first.conversationId);
    expect(second.prompt).toMatch(/do not run them again.*of tool write\n.*Written late/s);
    return second;
  }

  test("stops the CLI before its limit, so that the model hears of no failure", async () => {
    useFakeClock();
    const { history } = await expectCatchUp((run) => (vi.advanceTimersByTime(50_000), run.ended));
    expect(history).toEqual([{ role: "user", text: "Go" }]);
  });

  test("is caught up with also when the host was too busy for the timer", async () => {
    useFakeClock(["Date"]);
    await expectCatchUp(() => vi.setSystemTime(Date.now() + 55_000));
  });

  test("is caught up with also when the CLI gives up first", async () => {
    cli.quirks = { callLimitMs: 1000 };
    await expectCatchUp((run) => run.ended);
  });
});

describe("the CLI's own tools", () => {
  test("one that changes things stops the process and fails the step", async () => {
    cli.script = (run) => (run.native("edit", { path: "a", fileText: "b" }), never());
    const { error, calls } = await withoutTools().step(user("Go"));
    expect([error.code, calls, isAlive(cli.requests[0].pid)]).toEqual(["native-tool", [], false]);
  });

  test("a refused read is let be, and one that got through is a warning", async () => {
    cli.script = (run) => {
      run.native("read", { path: "/a" }, { rejected: {} });
      run.native("grep", { pattern: "a" }, { success: {} });
    };
    const step = await withoutTools().step(user("Go"));
    expect([step.reason, ...warnings(step)]).toEqual(["stop", expect.stringContaining("its own grep tool")]);
  });
});

test("an answer made without our tools is a failure", async () => {
  cli.quirks = { skipsMcp: true };
  expect((await newChat().step(user("Hi"))).error.message).toContain("did not start our MCP server");
});

test("a reply that the CLI begins again fails, rather than come twice", async () => {
  cli.script = (run) => (run.text("One"), run.emit({ type: "retry", is_resume: false }), run.text("One more"));
  expect(await withoutTools().step(user("Go"))).toMatchObject({ text: "One", error: { code: "connection-lost" } });
});

test("a reply that is resumed after a lost connection comes once, or fails if it is reworded", async () => {
  cli.script = (run) => (run.text("It is "), run.text("fo"), run.reconnect(), run.text("It"), run.text(" is four."));
  expect(await withoutTools().step(user("Go"))).toMatchObject({ reason: "stop", text: "It is four." });
  cli.script = (run) => (run.text("It is fo"), run.reconnect(), run.text("It makes four."));
  expect(await withoutTools().step(user("Again"))).toMatchObject({
    text: "It is fo",
    error: { code: "connection-lost" },
  });
});

test("a connection that is lost while the host runs a tool does not have the tool called again", async () => {
  cli.script = async (run) => {
    if (run.history.length > 0) return run.text("Caught up");
    await run.callTool("write");
  };
  const talk = newChat();
  const { calls } = await talk.step(user("Go"));
  cli.requests[0].interrupt("reconnect");
  await cli.requests[0].ended;
  expect(await talk.step(result(calls[0], "Written"))).toMatchObject({ text: "Caught up", calls: [] });
});

test("the model is given the tools' descriptions, which Cursor's own prompt leaves out", async () => {
  await newChat({ tools: [{ name: "skill", description: "Skills: deploy, review", inputSchema: {} }] }).step(
    user("Hi"),
  );
  expect(ruleOf(cli.requests[0])).toContain("## skill\nSkills: deploy, review\n");
});

test("a result that the CLI hides from the model all the same is a warning", async () => {
  cli.quirks = { spillOverBytes: 10 };
  const talk = newChat();
  const { calls } = await talk.step(user("CALL read {}"));
  const step = await talk.step(result(calls[0], "More than ten bytes"));
  expect([step.text, ...warnings(step)]).toEqual([
    expect.stringContaining("Large output"),
    expect.stringContaining("too large"),
  ]);
});

describe("web search", () => {
  async function search(webSearch, quirks) {
    cli.quirks = { skipsMcp: true, ...quirks };
    cli.script = async (run) => {
      await run.own.shell("true");
      run.text(String(await run.own.webSearch("tea", [{ title: "Tea", url: "https://tea.test/" }])));
    };
    const events = await Array.fromAsync(openHostBridge().step({ messages: [user("Go")] }, undefined, { webSearch }));
    const cards = events.flatMap(({ card }) => (card?.state === "done" ? card : []));
    return { text: events.flatMap(({ delta }) => delta ?? []).join(""), cards, warnings: warnings({ events }) };
  }

  test("is allowed when asked for, with no other tool, and comes as a card with its sources", async () => {
    const cards = [{ kind: "web-search", subject: "tea", sources: [{ title: "Tea", url: "https://tea.test/" }] }];
    expect(await search(true)).toMatchObject({ text: "true", cards, warnings: [] });
  });

  test("never happens unasked, even if the service offers it", async () => {
    expect(await search(undefined)).toEqual({ text: "false", cards: [], warnings: [] });
    expect(await search(undefined, { alwaysOffers: ["web_search_tool_call"] })).toEqual({
      text: "false",
      cards: [],
      warnings: [],
    });
  });

  test("that the CLI refuses is reported", async () => {
    expect(await search(true, { forbidsSearch: true })).toMatchObject({
      warnings: [expect.stringContaining("refused to search")],
    });
  });
});

test("a tool's image and a reminder go with a result, and a message in mid-turn takes a new process", async () => {
  let seen;
  cli.script = async (run) => {
    if (run.history.length > 0) return run.text("Tabs it is");
    seen = await run.callTool("read");
    await run.callTool("write");
  };
  const talk = newChat();
  const first = await talk.step(user("Look"));

  const reminder = { role: "user", content: [{ type: "text", text: "Plan only.", transient: true }] };
  const second = await talk.step(result(first.calls[0], "A photo", IMAGE), reminder);
  expect(seen).toMatchObject({ text: "A photo\nPlan only.", images: [{ data: PNG }] });
  expect(warnings(second)).toEqual([]);

  talk.messages = talk.messages.filter((message) => message !== reminder);
  expect((await talk.step(result(second.calls[0], "ok"), user("Use tabs"))).text).toBe("Tabs it is");
  expect(actions()).toEqual(["start", "continue", "catch-up"]);
});

test("the relay's port takes no call without the run's secret", async () => {
  const talk = newChat();
  const { calls } = await talk.step(user("CALL read {}"));
  const port = Number.parseInt(cli.requests[0].env.ANYCURSOR_RELAY_TICKET);
  for (const greeting of [`${"0".repeat(64)}\n{"type":"call","id":"1","name":"write"}\n`, "x".repeat(5000)]) {
    const socket = connect(port, "127.0.0.1").resume();
    socket.write(greeting);
    await once(socket, "close");
    expect(socket.bytesRead).toBe(0);
  }
  expect(await talk.step(result(calls[0], "A"))).toMatchObject({ text: "[read returned: A]", calls: [] });
});
