import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { HELPER, isSummary, setUpPi } from "../support/pi.ts";
import { isAlive } from "../support/world.ts";

async function open(args = []) {
  const setUp = await setUpPi();
  const pi = setUp.rpc([...HELPER, ...args]);
  const id = await pi.sessionId();
  /** Starts a turn, and returns once its run is parked on a tool that waits for `/release`. */
  async function hold() {
    const turn = await pi.start("CALL hold {}");
    await turn.reaches("tool_execution_start");
    return turn;
  }
  return { ...setUp, pi, hold, actions: () => setUp.world.actions(id) };
}

test("steering joins the run under way, and a follow-up comes after it on the same agent", async () => {
  const { pi, hold, standIn, actions } = await open();
  const turn = await hold();
  await pi.send("steer", { message: "Use tabs" });
  await pi.send("follow_up", { message: "TEXT Followed" });
  await pi.command("/release");
  const { text, replies } = await turn.settled();
  expect(text).toBe("Followed");
  expect(replies).toHaveLength(3);
  expect(standIn.requests[0].steers.map((steer) => steer.text)).toEqual(["Use tabs"]);
  expect(standIn.requests.at(-1).prompt).toBe("TEXT Followed");
  expect(actions()).toEqual(["start", "continue", "follow-up"]);
});

test("an abort in a reply or in a tool, and a tool that ends the turn, each stop the run and keep the agent", async () => {
  const { pi, hold, standIn, actions } = await open();
  const stopped = async () => (await standIn.requests.at(-1).ended, standIn.requests.at(-1).outcome);
  const replying = await pi.start("TEXT Half\nSTALL");
  await replying.reaches("text_delta");
  await pi.send("abort");
  expect(await replying.settled()).toMatchObject({ stopReason: "aborted", text: "Half" });
  expect(await stopped()).toMatch(/cancelled|client-closed/);

  await hold();
  await pi.send("abort");
  expect(await stopped()).toMatch(/cancelled|client-closed/);

  await pi.say("CALL finish {}");
  expect(await stopped()).toMatch(/cancelled|client-closed/);

  expect((await pi.say("TEXT Back")).text).toBe("Back");
  expect(standIn.requests.at(-1).prompt).toContain("finished");
  expect(actions()).toEqual(["start", "catch-up", "catch-up", "catch-up"]);
});

test("an abort does not wait for a step that is still asking Cursor about its model", async () => {
  const { rpc, standIn } = await setUpPi({ standIn: { hang: (path) => path === "/v1/models" } });
  const pi = rpc(["--model", "cursor/nova-9"]);
  const turn = await pi.start("Hi");
  await expect.poll(() => standIn.calls.map(({ path }) => path)).toContain("/v1/models");
  await pi.send("abort");
  expect((await turn.settled()).stopReason).toBe("aborted");
  expect(await pi.command("/cursor fast off")).toBe("Fast is off.");
  expect(standIn.requests).toEqual([]);
});

test("a switch of model or level in mid-turn applies to the next step, and no tool runs twice", async () => {
  const { pi, hold, standIn, actions } = await open(["--model", "cursor/gpt-5.5:low"]);
  const switches = [
    ["set_thinking_level", { level: "high" }],
    ["set_model", { provider: "cursor", modelId: "composer-2.5" }],
  ];
  for (const [type, fields] of switches) {
    const turn = await hold();
    await pi.send(type, fields);
    await pi.command("/release");
    expect((await turn.settled()).stopReason).toBe("stop");
    expect(standIn.requests.at(-1).prompt).toContain("held");
  }
  const levelOf = ({ params }) => params.find(({ id }) => id === "reasoning")?.value;
  expect(standIn.requests.map(({ model }) => [model.id, levelOf(model)])).toEqual([
    ["gpt-5.5", "low"],
    ["gpt-5.5", "high"],
    ["gpt-5.5", "high"],
    ["composer-2.5", undefined],
  ]);
  expect(pi.ofType("tool_execution_start")).toHaveLength(2);
  expect(actions()).toEqual(["start", "catch-up", "follow-up", "catch-up"]);
});

test("after /tree and /fork, Cursor knows only the branch that was kept, and is sent only what is new", async () => {
  const { pi, standIn, actions } = await open();
  standIn.script = (run) => run.text(isSummary(run) ? "THE SUMMARY" : "Noted");
  const words = (text) => text.match(/Apples|Bananas|Cherries|Dates|Elderberries|Figs|THE SUMMARY/g);
  async function say(text) {
    await pi.say(text);
    const { history, prompt } = standIn.requests.at(-1);
    return { known: words(JSON.stringify(history)), sent: words(prompt) };
  }
  const entryOf = async (text) =>
    (await pi.send("get_fork_messages")).messages.find((message) => message.text === text).entryId;
  await say("Apples");
  await say("Bananas");
  const { leafId: afterBananas } = await pi.send("get_entries");

  await pi.command(`/rewind ${await entryOf("Bananas")}`);
  expect(await say("Cherries")).toEqual({ known: ["Apples"], sent: ["Cherries"] });
  await pi.command(`/rewind ${afterBananas}`);
  expect(await say("Figs")).toEqual({ known: ["Apples", "Bananas"], sent: ["Figs"] });

  await pi.command(`/rewind-with-summary ${await entryOf("Cherries")}`);
  expect(await say("Dates")).toEqual({ known: ["Apples"], sent: ["THE SUMMARY", "Dates"] });
  expect(actions()).toEqual(["start", "follow-up", "rewind", "rewind", "rewind"]);

  await pi.send("fork", { entryId: await entryOf("Dates") });
  expect(await say("Elderberries")).toEqual({ known: ["Apples"], sent: ["THE SUMMARY", "Elderberries"] });
});

test("a note that another extension adds to the end of each request reaches the model, and costs no run", async () => {
  const { pi, standIn, world } = await open();
  standIn.script = async (run) => {
    for (let call = 0; call < 6; call++) await run.callTool("shout", { text: `call ${call}` });
    run.text("Done");
  };
  for (const note of ["Mind the time.", "Mind the # messages.", "<system-reminder>Mind # things.</system-reminder>"]) {
    standIn.requests.length = 0;
    await pi.send("new_session");
    await pi.command(`/closing-note ${note}`);
    for (const message of ["First", "Second"]) expect((await pi.say(message)).text).toBe("Done");
    const [first, second] = standIn.requests;
    expect(standIn.requests).toHaveLength(2);
    expect(first.toolCalls.filter(({ result }) => result.text.includes("Mind"))).toHaveLength(6);
    expect([second.prompt.match(/First|Second|Mind/g), second.conversationId]).toEqual([
      ["Second", "Mind"],
      first.conversationId,
    ]);
    expect(world.actions(await pi.sessionId()).filter((action) => action !== "continue")).toEqual([
      "start",
      "follow-up",
    ]);
  }
});

test("/new stops a parked run and its engine, while /resume and /reload go on with the same agent, until its session is deleted", async () => {
  const { pi, hold, standIn, world } = await open();
  await pi.say("One");
  const { sessionFile } = await pi.send("get_state");
  await pi.send("new_session");
  await hold();
  const engines = world.engines();
  await pi.send("new_session");
  await standIn.requests[1].ended;
  expect(engines.filter(isAlive)).toEqual([]);

  await pi.send("switch_session", { sessionPath: sessionFile });
  await pi.say("Two");
  await pi.command("/reload-all");
  await pi.say("Three");
  const [{ conversationId }] = standIn.requests;
  const own = standIn.requests.filter((run) => run.conversationId === conversationId);
  expect(own.map(({ prompt }) => prompt)).toEqual(["One", "Two", "Three"]);
  expect(world.engines().filter(isAlive)).toHaveLength(1);
  expect([pi.stderr(), pi.ofType("extension_error")]).toEqual(["", []]);

  // pi deletes a session by removing its file, and tells no extension.
  await pi.send("new_session");
  const before = world.agentFolders();
  rmSync(sessionFile);
  await pi.quit();
  const deleted = before.filter((folder) => !world.agentFolders().includes(folder));
  expect([before.length, deleted]).toEqual([2, [expect.stringContaining(conversationId)]]);
});

test("another extension's question leaves a parked run alone, and pi's death in a tool is survived", async () => {
  const { pi, hold, rpc, standIn, actions } = await open();
  const turn = await hold();
  expect(await pi.command("/aside TEXT By the way")).toBe("By the way");
  await pi.command("/release");
  expect((await turn.settled()).text).toBe("[hold returned: held]");

  await hold();
  await pi.kill();
  await standIn.requests.at(-1).ended;
  expect((await rpc(["-c"]).say("TEXT Back")).text).toBe("Back");
  expect(actions()).toEqual(["start", "continue", "follow-up", "catch-up"]);
});
