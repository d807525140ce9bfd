import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { SHIPPED_CATALOG } from "../../src/models/catalog.ts";
import { listModels } from "../../src/models/select.ts";
import { promptScript } from "../stand-in/index.ts";
import { configFile, isSummary, inBothOpenCodes } from "../support/opencode.ts";

/** OpenCode 2 refuses a summary that has none of its headings. */
const SUMMARY = "## Objective\nTHE SUMMARY";

inBothOpenCodes((shared) => {
  async function open(config = {}) {
    const project = shared.project(configFile(config));
    const models = await shared.opencode.models(project.folder);
    return { project, models, session: await shared.opencode.session(project.folder) };
  }

  /** Answers summaries itself, and leaves the rest to `chat`. */
  function play(chat = promptScript, summary = (run) => run.text(SUMMARY)) {
    shared.standIn.script = (run) => (isSummary(run) ? summary(run) : chat(run));
  }

  /** Reports a nearly full window until it has been given a summary. */
  function nearlyFull(run) {
    run.usage({ input: run.prompt.includes("THE SUMMARY") ? 2000 : 195_000, output: 10 });
    run.text("Answer");
  }

  test("by default every model has its real window, and a full one does not make OpenCode compact", async () => {
    const { models, session } = await open();
    expect(Object.values(models).filter(({ limit }) => limit.input === undefined)).toEqual([]);
    for (const { id, window } of listModels(SHIPPED_CATALOG)) expect(models[id].limit.context, id).toBe(window);
    expect(["composer-2.5", "gpt-5.5@1m", "grok-4.7@500k"].map((id) => models[id].limit.context)).toEqual([
      200_000, 1e6, 500_000,
    ]);
    play(nearlyFull);
    await session.say("One");
    expect((await session.say("Two")).tokens.input).toBe(195_000);
    expect(shared.standIn.requests.map(({ prompt }) => prompt)).toEqual(["One", "Two"]);
  });

  test("autoCompaction turns OpenCode's threshold back on, and it fires once", async () => {
    const { models, session } = await open({ provider: { cursor: { options: { autoCompaction: true } } } });
    expect(models["composer-2.5"].limit.input).toBeUndefined();
    play(nearlyFull);
    // OpenCode 1 compacts as soon as the step is over, and OpenCode 2 before the next one.
    if (shared.version === 2) await session.say("Zero");
    expect((await session.say("One")).tokens.input).toBe(2000);
    expect(shared.standIn.requests.map(isSummary)).toEqual([false, true, false]);
  });

  test("/compact works though the service attempts tools; then the old agent is gone and the gauge drops", async () => {
    const { project, session } = await open();
    const before = shared.world.agentFolders();
    play(nearlyFull, async (run) => {
      await run.callTool(shared.shell, { command: "touch by-summary" });
      run.announceShell("touch by-shell");
      await run.native("shell", { command: `touch ${project.folder}/by-shell` });
      run.text(SUMMARY);
    });
    await session.say("Something long");
    await session.compact();
    await expect.poll(shared.world.agentFolders).toEqual(before);
    expect((await session.say("Next")).tokens.input).toBe(2000);

    const [first, summary, next] = shared.standIn.requests;
    expect(summary).toMatchObject({ allowedTools: [], history: [] });
    expect(next.conversationId).not.toBe(first.conversationId);
    expect([await session.toolParts(), project.status()]).toEqual([[], []]);
  });

  test("a compaction between two steps of a turn releases the parked run, and the turn goes on", async () => {
    const { session } = await open({ provider: { cursor: { options: { autoCompaction: true } } } });
    let parkedDuringSummary;
    async function chat(run) {
      if (run.prompt !== "Work") return run.text("Finished");
      run.usage({ input: 195_000, output: 10 });
      for (const pattern of ["a", "b", "c"]) await run.callTool("glob", { pattern });
    }
    play(chat, (run) => {
      parkedDuringSummary = !shared.standIn.requests[0].signal.aborted;
      run.text(SUMMARY);
    });
    expect((await session.say("Work")).text).toBe("Finished");
    expect(parkedDuringSummary).toBe(true);
    await shared.standIn.requests[0].ended;
    expect(shared.standIn.requests.at(-1).prompt).toContain("THE SUMMARY");
  });

  test("/compact works while a permission prompt holds the run parked", async () => {
    const { session } = await open({ permission: { bash: "ask" } });
    play();
    await session.type(`CALL ${shared.shell} {"command":"true"}`);
    const prompt = await session.permission();
    const compacted = session.compact();
    await expect.poll(session.isCompactionWaiting).toBe(true);
    await prompt.answer("once");
    await compacted;
    await shared.standIn.requests[0].ended;
    expect((await session.say("TEXT Next")).text).toBe("Next");
    const next = shared.standIn.requests.at(-1);
    expect(JSON.stringify([next.history, next.prompt])).toContain("THE SUMMARY");
  });

  test("a rebuild that cannot fit makes OpenCode compact, in parts if need be, and try again", async () => {
    const { session } = await open();
    const WINDOW_BYTES = 800_000;
    const markers = ["alpha", "beta", "gamma"].map((word) => `${word}-marker`);
    play(promptScript, (run) =>
      run.text(run.prompt.includes("<part>") ? `Notes: ${run.prompt.match(/\w+-marker/g)}` : SUMMARY),
    );
    for (const marker of markers) await session.say(`${marker}\n${"filler words\n".repeat(25_000)}`);
    // With its record gone, the conversation has to be rebuilt.
    for (const folder of shared.world.agentFolders()) rmSync(folder, { recursive: true });
    expect((await session.say("Does it fit?")).text).toBe("Hello from the stand-in.");
    expect(/THE SUMMARY.*Does it fit\?/s.test(shared.standIn.requests.at(-1).prompt)).toBe(true);

    const summaries = shared.standIn.requests.filter(isSummary);
    // OpenCode 2 shortens its request for a summary by itself, so that it needs no parts.
    expect(summaries).toHaveLength(shared.version === 1 ? 3 : 1);
    expect(shared.standIn.requests.filter(({ prompt }) => prompt.length > WINDOW_BYTES)).toHaveLength(0);
    // OpenCode 2 keeps the latest exchange out of the summary, word for word.
    const summarised = shared.version === 1 ? markers : markers.slice(0, 2);
    expect(new RegExp(`${summarised.join(".*")}.*summary`, "s").test(summaries.at(-1).prompt)).toBe(true);
  });

  test("Cursor's own overflow makes OpenCode compact and try again", async () => {
    const { session } = await open();
    await session.say("One");
    play((run) =>
      run.prompt.includes("THE SUMMARY")
        ? promptScript(run)
        : run.fail("invalid_argument", "The conversation is too long"),
    );
    expect((await session.say("TEXT Two")).text).toBe("Two");
    expect(shared.standIn.requests.filter(isSummary)).toHaveLength(1);
  });

  test("Cursor's own compaction shows a notice and changes nothing else", async () => {
    const { project, session } = await open();
    const screen = await shared.opencode.watch(project.folder);
    play(async (run) => {
      if (run.prompt === "One") run.summarize("Cursor's summary");
      run.text("Answer");
    });
    expect((await session.say("One")).text).toBe("Answer");
    await expect.poll(screen.notices).toEqual([expect.stringContaining("Cursor summarised")]);
    await session.say("Two");
    expect(shared.standIn.requests[1]).toMatchObject({
      prompt: "Two",
      history: [{ text: "Cursor's summary" }, { text: "Answer" }],
    });
  });
});
