// The budget against models that never stop, through the real SDK and the fake CLI.
import { expect, test } from "vitest";
import { setUpCli } from "../fake-cli/index.ts";
import { READ_MORE } from "../stand-in/paging.ts";
import { chat, result, setUp, user } from "../support/bridge.ts";
import { runCommand, runNode } from "../support/command.ts";
import { PLUGIN_URL } from "../support/opencode-home.ts";
import { worldForTest } from "../support/world.ts";
import { DIME, setBudget, usageJson } from "./support.ts";

/** Calls a tool for ever, at ten cents a call. */
async function endless(run) {
  for (;;) {
    run.usage(DIME);
    await run.callTool("read", {});
  }
}

/** Answers tool calls until a step ends without one. It returns that step, with the warnings of all. */
async function loop(talk, first, output = "ok") {
  const warnings = [];
  for (let added = first; ; ) {
    const step = await talk.step(...added);
    warnings.push(...step.events.filter(({ kind }) => kind === "warning").map(({ text }) => text));
    if (step.type === "failed" || step.calls.length === 0) return { ...step, warnings };
    added = step.calls.map((call) => result(call, output));
  }
}

test("a tool loop is warned once and halted at the budget, and the same run goes on once it is raised", async () => {
  const { bridge, world, standIn } = await setUp({ standIn: { script: endless } });
  const talk = chat(bridge);
  setBudget(world, 1);
  const { error, warnings } = await loop(talk, [user("Go")]);
  expect([error.code, error.retryable, error.message]).toEqual([
    "budget-spent",
    false,
    expect.stringContaining("$1.00 of $1.00"),
  ]);
  expect(warnings).toEqual([expect.stringMatching(/^80% of today's budget/)]);
  const [run] = standIn.requests;
  expect(run.toolCalls).toHaveLength(10);
  for (const purpose of ["chat", "aside", "summary"]) {
    const other = bridge.complete({ purpose, model: "auto", messages: [user("Hi")] });
    await expect(other).rejects.toMatchObject({ code: "budget-spent" });
  }

  setBudget(world, 1.5);
  expect((await loop(talk, [])).error.message).toContain("$1.50 of $1.50");
  expect([standIn.requests.length, run.toolCalls.length]).toEqual([1, 15]);
});

test("a turn that was released at the budget goes on with its agent, and its last result is not lost", async () => {
  const { bridge, world, standIn } = await setUp({ standIn: { script: (run) => run.text("Hello") } });
  const talk = chat(bridge);
  setBudget(world, 0.1);
  await talk.step(user("An earlier turn"));
  standIn.script = endless;
  const first = await talk.step(user("Go"));
  const second = await talk.step(result(first.calls[0], "first result"));
  expect((await talk.step(result(second.calls[0], "second result"))).error.code).toBe("budget-spent");
  await bridge.release("session");

  setBudget(world, 5);
  standIn.script = (run) => run.text("Done");
  expect((await talk.step(user("Go on"))).text).toBe("Done");
  const last = standIn.requests.at(-1);
  expect(last.prompt).toMatch(/second result.*Go on/s);
  expect([last.prompt.includes("An earlier turn"), last.conversationId]).toEqual([
    false,
    standIn.requests[0].conversationId,
  ]);
});

test("the answer that crosses the budget is delivered, with Cursor's own tools too", async () => {
  const { bridge, world } = await setUp({ standIn: { script: (run) => (run.usage(DIME), run.text("Paid for")) } });
  for (const [index, cursorTools] of [undefined, "agent"].entries()) {
    setBudget(world, 0.05 + index / 10);
    const talk = chat(bridge, { sessionId: `s${index}`, cursorTools, workspace: world.root });
    expect(await talk.step(user("Go"))).toMatchObject({ type: "end", reason: "stop", text: "Paid for" });
    expect((await talk.step(user("More"))).error.code).toBe("budget-spent");
  }
});

test.each([
  ["reads pages for ever", (run) => run.callTool(READ_MORE, { id: "none", offset: 0 })],
  [
    "looks up schemas for ever",
    (run) => (run.lookUpSchema(), run.update({ modelCallDone: { modelCallId: "id", ...DIME } }), run.sleep(20)),
  ],
])("a model that %s, and so never ends a step, is halted too", async (_, act) => {
  const { bridge, world, standIn } = await setUp();
  standIn.script = async (run) => {
    for (;;) await (run.usage(DIME), act(run));
  };
  setBudget(world, 0.3);
  expect((await chat(bridge).step(user("Go"))).error.code).toBe("budget-spent");
  expect(standIn.requests).toHaveLength(1);
});

test("a delegated task is stopped between two calls, keeps its work, and takes a follow-up once the budget is raised", async () => {
  const world = await worldForTest();
  const project = world.project();
  world.standIn.script = async (run) => {
    for (let call = 1; ; call++) {
      await run.own.write(`${call}.txt`, "work\n");
      run.update({ modelCallDone: { modelCallId: `call-${call}`, ...DIME } });
      // From here on the next model call is under way, and only a cancellation ends it.
      if (call === 5) await run.ended;
    }
  };
  setBudget(world, 0.5);
  const delegate = (...args) => runCommand(world, ["delegate", "--cwd", project.folder, ...args]);
  const stopped = await delegate("--json", "Work");
  const outcome = JSON.parse(stopped.stdout);
  expect([stopped.code, outcome.status, outcome.error.code]).toEqual([1, "failed", "budget-spent"]);
  expect([outcome.files.length, project.status().length, outcome.usage.cost]).toEqual([5, 5, expect.closeTo(0.5)]);
  expect(await usageJson(world, "--turns")).toMatchObject([
    { client: "delegate", purpose: "task", project: project.folder, calls: 6, estimatedCalls: 1 },
  ]);

  setBudget(world, 0.75);
  world.standIn.script = (run) => (run.usage({ input: 150_000 }), run.text("Finished"));
  const resumed = await delegate("--handle", outcome.handle, "Go on");
  expect(resumed).toMatchObject({ code: 0, stdout: expect.stringContaining("Finished") });
  expect(resumed.stdout + resumed.stderr).toMatch(/8\d% of today's budget/);
});

test("three processes share one budget, and each is halted within one call of it", async () => {
  const world = await worldForTest();
  const allStarted = Promise.withResolvers();
  world.standIn.script = async (run) => {
    if (world.standIn.requests.length === 3) allStarted.resolve();
    await allStarted.promise;
    await endless(run);
  };
  setBudget(world, 6);
  const program = `
    const { createBridge } = await import("${PLUGIN_URL}/dist/index.js");
    const bridge = createBridge();
    const messages = [{ role: "user", content: [{ type: "text", text: "Go" }] }];
    const request = { messages, sessionId: String(process.pid), tools: [{ name: "read", inputSchema: {} }] };
    try {
      for (;;) {
        const { message } = await bridge.complete(request);
        messages.push(message, { role: "tool", callId: message.content.at(-1).id, content: [{ type: "text", text: "ok" }] });
      }
    } catch (error) {
      console.log(error.code ?? error);
    }
    await bridge.close();`;
  const run = () => runNode(["--input-type=module", "-e", program], { env: world.env });
  expect((await Promise.all([run(), run(), run()])).map(({ stdout }) => stdout)).toEqual(
    Array(3).fill("budget-spent\n"),
  );

  const sessions = await usageJson(world, "--by", "session");
  const recorded = sessions.reduce((sum, { calls }) => sum + calls, 0);
  const made = world.standIn.requests.reduce((sum, { toolCalls }) => sum + toolCalls.length, 0);
  // The 60th call reaches the budget. By then each other process may have been let through once more.
  expect([sessions.length, recorded >= 60, recorded <= 62]).toEqual([3, true, true]);
  expect(made).toBe(recorded);
});

test.each([
  ["the host's tools", undefined, (run) => run.callTool("read", {})],
  ["Cursor's own tools", "agent", (run) => run.own.shell("seq 5000")],
])(
  "on the CLI, which reports nothing until a run ends, a loop of %s is halted by an estimate",
  async (_, cursorTools, act) => {
    const { bridge, world, cli } = await setUpCli();
    cli.script = async (run) => {
      for (;;) await act(run);
    };
    setBudget(world, 0.01);
    const talk = chat(bridge, { cursorTools, workspace: world.root });
    expect((await loop(talk, [user("Go")], "x".repeat(20_000))).error.code).toBe("budget-spent");
    await bridge.release("session");
    await cli.requests[0].ended;
    expect((await talk.step(user("Again"))).error.code).toBe("budget-spent");
    expect(cli.requests).toHaveLength(1);
    expect((await runCommand(world, ["usage"])).stdout).toMatch(/~\$0\.0[12]\d\d\n.*Includes an estimate/s);
  },
);

test("`ask` warns on stderr, and is refused with the remedy", async () => {
  const world = await worldForTest({ script: (run) => (run.usage(DIME), run.text("ok")) });
  setBudget(world, 0.12);
  const ask = () => runCommand(world, ["ask", "Hi"]);
  const [first, second] = [await ask(), await ask()];
  expect([first.stdout, second.stdout]).toEqual(["ok\n", "ok\n"]);
  expect((first.stderr + second.stderr).match(/83% of today's budget/g)).toHaveLength(1);
  expect(await ask()).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/Raise `budget` in .*config\.jsonc/),
  });
  expect(await usageJson(world, "--by", "client")).toMatchObject([{ client: "ask", calls: 2 }]);
});
