// Cursor's own tools in the real pi.
import { expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { startOtherProvider } from "../support/other-provider.ts";
import { HELPER, isSummary, setUpPi } from "../support/pi.ts";
import { ruleOf, writeFiles } from "../support/world.ts";
import { CARDS, FILES, PLAN, useEveryTool } from "./every-tool.ts";

const OWN = { ANYCURSOR_TOOLS: "cursor" };

/** The session as the user sees it: what was said, and the cards. */
async function shown(pi) {
  return (await pi.send("get_entries")).entries.flatMap((entry) => {
    const { content, role } = entry.message ?? {};
    if (entry.customType === "cursor-card") return entry.details ?? entry.data;
    if (role !== "user" && role !== "assistant") return [];
    return content.flatMap(({ text }) => text?.trim() || []);
  });
}

test("every card, finished or not, comes in order and survives a restart, another provider and /compact", async () => {
  const { world, project, standIn, rpc, terminal } = await setUpPi({ files: FILES });
  const other = await startOtherProvider();
  writeFiles(world.home, { ".pi/agent/models.json": JSON.stringify(other.forPi) });
  let pi = rpc([], OWN);
  standIn.script = async (run) => {
    run.text("First.");
    await useEveryTool(run);
    run.text("Last.");
  };
  await pi.say("Go");
  const [untilPlan, afterPlan, late] = [CARDS.slice(0, 10), CARDS.slice(10, 14), CARDS.slice(14)];
  expect(await shown(pi)).toMatchObject(["Go", "First.", ...untilPlan, PLAN, ...afterPlan, "Last.", ...late]);
  expect(pi.ofType("tool_execution_start")).toEqual([]);

  standIn.script = (run) => void run.own.begin("read", { path: "lost" });
  await pi.say("Lose one");
  standIn.script = async (run) => {
    run.own.begin("glob", { pattern: "*" });
    await run.own.shell("echo again >> log.txt");
    run.fail("unavailable", "overloaded, timeout");
  };
  expect((await pi.say("Fail")).stopReason).toBe("error");
  standIn.script = promptScript;
  const turn = await pi.start("OWN shell touch begun; sleep 600");
  await expect.poll(project.status).toContain("?? begun");
  await pi.send("abort");
  await turn.settled();
  const before = await shown(pi);
  expect(before.flatMap(({ state, output }) => (state === "failed" ? output : []))).toEqual([
    "Cursor read did not complete: missing completion",
    "Cursor glob did not complete: run failed",
    "Cursor shell did not complete: aborted",
  ]);
  expect([standIn.requests.length, new Set(standIn.requests.map((run) => run.conversationId)).size]).toEqual([4, 1]);
  expect(pi.notices()).toEqual([expect.stringContaining("pi's permissions and tool switches do not apply")]);
  await pi.quit();

  const screen = terminal(["--continue"], OWN, 200);
  await screen.shows("Cursor shell did not complete: aborted");
  for (const text of ["read notes.txt", "shell-said-42", "-2 two", "+2 three", "[•] Fix it", "All about cups."]) {
    expect(screen.screen()).toContain(text);
  }
  screen.type("\u0004");
  await screen.exited;

  pi = rpc(["--continue"], OWN);
  expect(await shown(pi)).toEqual(before);
  await pi.send("set_model", { provider: "other", modelId: "m" });
  expect((await pi.say("And you?")).text).toBe("Said by another");
  expect(JSON.stringify(other.requests)).toContain("shell-said-42");
  await pi.send("set_model", { provider: "cursor", modelId: "composer-2.5" });
  standIn.script = async (run) => {
    if (isSummary(run)) await run.own.shell("echo summary >> log.txt");
    run.text(isSummary(run) ? "A summary" : "Going on");
  };
  await pi.send("compact");
  expect((await pi.say("Go on")).text).toBe("Going on");
  expect(project.read("log.txt")).toBe("ran\nagain\n");
  expect(pi.notices()).toEqual([]);
});

test("/cursor switches the tools and the mode, and an extension's tool runs in pi within the same run", async () => {
  const { standIn, rpc } = await setUpPi();
  const pi = rpc(HELPER);
  expect(await pi.command("/cursor plan")).toContain("/cursor tools first");
  await pi.command("/cursor tools");
  await pi.command("/cursor plan");
  expect(pi.footer()).toBe("Cursor: own tools, plan");
  const { text } = await pi.say('OWN read README.md\nCALL pi__shout {"text":"hi"}\nOWN read README.md\nTEXT Done');
  expect([text, standIn.requests[0].toolCalls[0].result.text]).toEqual(["Done", "HI"]);
  await pi.command("/cursor tools host");
  await pi.say("TEXT Back");

  const [own, hosts] = standIn.requests;
  const names = ({ tools }) => tools.map(({ name }) => name);
  expect(own.request.action.user.message.mode).toBe(3);
  expect(names(own)).not.toContain("pi__bash");
  expect(ruleOf(own)).toContain("Prefer pi__subagent to");
  expect([names(hosts), hosts.prompt]).toEqual([
    expect.arrayContaining(["bash"]),
    expect.stringContaining("A project."),
  ]);
});

test("a message steered in reaches the run at the next card, and a follow-up waits for the answer", async () => {
  const { standIn, rpc } = await setUpPi();
  const pi = rpc([], { ...OWN, PI_CURSOR_EXPOSE_BUILTIN_TOOLS: "1" });
  const queued = Promise.withResolvers();
  standIn.script = async (run) => {
    if (run.prompt === "Later") return run.text("Second answer");
    await queued.promise;
    await run.own.read("README.md");
    await run.waitForSteer();
    run.text(`Heard ${run.takeSteers().join()}`);
    await run.own.read("README.md");
    run.text("First answer");
  };
  const turn = await pi.start("Go");
  await standIn.waitForRun();
  await pi.send("steer", { message: "Now" });
  await pi.send("follow_up", { message: "Later" });
  queued.resolve();
  await turn.settled();
  const card = { kind: "read" };
  expect(await shown(pi)).toMatchObject([
    "Go",
    card,
    "Now",
    "Heard Now",
    card,
    "First answer",
    "Later",
    "Second answer",
  ]);
  expect(standIn.requests.map(({ prompt }) => prompt)).toEqual(["Go", "Later"]);
  expect(standIn.requests[0].tools.map(({ name }) => name)).toContain("pi__bash");
});

test("print mode gives the answer, or the error, also when a card comes last", async () => {
  const { standIn, run } = await setUpPi();
  standIn.script = async (cursor) => {
    await cursor.own.shell("true");
    cursor.own.begin("read", { path: "lost" });
    cursor.text("The answer");
    if (cursor.prompt === "Fail") cursor.drop();
  };
  expect(await run(["-p", "Go"], OWN)).toMatchObject({ code: 0, stdout: "The answer\n" });
  expect(await run(["-p", "Fail"], OWN)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nothing is repeated"),
  });
});
