import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { usageJson } from "../spend/support.ts";
import { configFile, isTitle, inBothOpenCodes } from "../support/opencode.ts";
import { startOtherProvider } from "../support/other-provider.ts";
import { PDF_TEXT, PDF_URL, pdfOf } from "../support/pdf.ts";
import { PNG, ruleOf } from "../support/world.ts";

const FAST_OFF = { id: "composer-2.5", params: [{ id: "fast", value: "false" }] };
const MCP_SERVER = join(import.meta.dirname, "../support/mcp-server.ts");

inBothOpenCodes((shared) => {
  async function open(files, body) {
    const project = shared.project(files);
    return {
      project,
      session: await shared.opencode.session(project.folder, body),
      path: (name) => join(project.folder, name),
    };
  }

  test("a turn that reads, edits, fails and runs commands is one run, and the follow-up sends only the new message", async () => {
    const { project, session, path } = await open();
    writeFileSync(path("count.txt"), "n=0\n");
    shared.standIn.script = async (run) => {
      if (run.history.length > 0) return run.text("Welcome");
      for (let n = 0; n < 2; n++) {
        await run.callTool("read", { [shared.pathKey]: path(n === 1 ? "missing.txt" : "count.txt") });
        await run.callTool("edit", {
          [shared.pathKey]: path("count.txt"),
          oldString: `n=${n}`,
          newString: `n=${n + 1}`,
        });
        await run.callTool(shared.shell, { command: `echo ${n} >> log.txt` });
      }
      await run.callTools([
        { name: "write", args: { [shared.pathKey]: path("new.txt"), content: "ü\n" } },
        { name: "glob", args: { pattern: "count.*" } },
      ]);
      run.text("Done");
    };
    expect((await session.say("Work")).text).toBe("Done");
    expect((await session.say("Thanks")).text).toBe("Welcome");

    const [turn, followUp] = shared.standIn.requests;
    expect(shared.standIn.requests.map(({ prompt }) => prompt)).toEqual(["Work", "Thanks"]);
    expect(followUp.conversationId).toBe(turn.conversationId);
    expect(turn.toolCalls).toHaveLength(8);
    expect(turn.toolCalls.filter(({ result }) => result.isError)).toHaveLength(1);
    expect(turn.toolCalls[7].result.text).toContain("count.txt");
    expect(["count.txt", "log.txt", "new.txt"].map(project.read)).toEqual(["n=2\n", "0\n1\n", "ü\n"]);
    expect(project.status()).toEqual(["?? count.txt", "?? log.txt", "?? new.txt"]);
    expect(shared.opencode.output()).not.toMatch(/INFO|load completed/);
  });

  test("a model that follows the notes reads all of a large result, in one run, and the tool runs once", async () => {
    // OpenCode itself cuts a result at 50 KB or 2,000 lines, and Cursor hides one of over 40,000 bytes.
    const lines = Array.from({ length: 500 }, (_, index) => `${index} größer 日本語 😀 ${"x".repeat(20)}\n`);
    const large = `${lines.join("")}${"é😀".repeat(3500)}\nThe end.\n`;
    const { project, session, path } = await open();
    writeFileSync(path("large.txt"), large);
    let read;
    shared.standIn.script = async (run) => {
      read = await run.readAll(shared.shell, { command: "cat large.txt; echo ran >> log.txt" });
      run.text("Read");
    };
    expect((await session.say("Read it")).text).toBe("Read");
    expect([Buffer.byteLength(large) > 40_000, read.pages.length > 1, read.text === large]).toEqual([true, true, true]);
    expect([shared.standIn.requests.length, project.read("log.txt")]).toEqual([1, "ran\n"]);
    expect(await session.toolParts()).toHaveLength(1);
  });

  test("tools keep OpenCode's names and schemas, and their arguments are never repaired", async () => {
    const { project, session, path } = await open();
    const calls = [
      { name: "edit", args: { file: path("README.md"), new_string: "Gone" } },
      { name: shared.shell, args: { command: "echo out; exit 3", timeout: 30_000 } },
    ];
    shared.standIn.script = async (run) => {
      await run.callTools(calls, { lookups: 1 });
      run.text("Done");
    };
    await session.say("Go");

    const [run] = shared.standIn.requests;
    const write = run.tools.find(({ name }) => name === "write");
    expect(write.inputSchema.required.toSorted()).toEqual(["content", shared.pathKey]);
    expect(ruleOf(run)).toMatch(new RegExp(`## write\n.*{.*"${shared.pathKey}"`, "s"));
    expect(run.allowedTools).toContain("mcp_tool_call");
    expect((await session.toolParts()).map(({ tool, state }) => ({ name: tool, args: state.input }))).toEqual(calls);
    expect(run.toolCalls.map(({ result }) => result.isError)).toEqual([true, false]);
    expect(project.status()).toEqual([]);
  });

  test("a subagent, an MCP tool and a skill work while the parent is parked, all with fast off", async () => {
    const config = {
      mcp: { docs: { type: "local", command: [process.execPath, MCP_SERVER] } },
      skills: { paths: ["skills"] },
    };
    const skill = "---\nname: haiku\ndescription: Writes haiku\n---\nCount the syllables.\n";
    const { project, session } = await open({ ...configFile(config), "skills/haiku/SKILL.md": skill });
    await shared.opencode.toolsConnected(project.folder);
    const subagent = shared.subagent("Child task", "general");
    // OpenCode 2 offers MCP tools through code.
    const search =
      shared.version === 1
        ? ["docs_search", { query: "parking" }]
        : ["execute", { code: 'return await tools.docs.search({ query: "parking" })' }];
    let openDuringChild;
    shared.standIn.script = async (run) => {
      if (run.prompt.endsWith("Child task")) {
        openDuringChild = shared.standIn.openRuns().length;
        return run.text(`Child saw ${(await run.callTool(shared.shell, { command: "echo $((6*7))" })).text}`);
      }
      await run.callTool(...subagent);
      await run.callTool(...search);
      await run.callTool(...shared.skill("haiku"));
      run.text("Done");
    };
    expect((await session.say("Delegate")).text).toBe("Done");

    const [parent] = shared.standIn.requests;
    expect(parent.toolCalls.map(({ result }) => result.text)).toEqual(
      ["Child saw 42", "Found parking", "Count the syllables"].map((text) => expect.stringContaining(text)),
    );
    expect((await session.toolParts()).map(({ tool }) => tool)).toEqual([subagent[0], search[0], "skill"]);
    expect(openDuringChild).toBe(2);
    expect(shared.standIn.requests.map(({ model }) => model)).toMatchObject([FAST_OFF, FAST_OFF]);
    expect(await usageJson(shared.world, "--session", session.id)).toMatchObject([{ calls: 6 }]);
  });

  test("a title request that overlaps the first turn disturbs nothing", async () => {
    const { session } = await open({}, {});
    const parked = Promise.withResolvers();
    shared.standIn.script = async (run) => {
      if (isTitle(run)) return parked.promise.then(() => run.text("A fine title"));
      if (run.history.length > 0) return run.text("Second");
      await run.callTool("glob", { pattern: "*" });
      parked.resolve();
      await (await shared.standIn.waitForRun(isTitle)).ended;
      run.text("First");
    };
    expect((await session.say("One")).text).toBe("First");
    await expect.poll(session.title).toBe("A fine title");
    await session.say("Two");

    const [first, second] = shared.standIn.requests.filter((run) => !isTitle(run));
    expect(second).toMatchObject({ prompt: "Two", conversationId: first.conversationId });
    expect(shared.standIn.requests.filter(isTitle)).toMatchObject([{ allowedTools: [], tools: [], model: FAST_OFF }]);
  });

  test("two projects at once see only their own folder, instructions and history", async () => {
    const projects = await Promise.all(["Apples", "Pears"].map((fruit) => open({ "AGENTS.md": `Think of ${fruit}.` })));
    const bothOpen = Promise.withResolvers();
    shared.standIn.script = async (run) => {
      if (shared.standIn.openRuns().length === 2) bothOpen.resolve();
      await bothOpen.promise;
      run.text((await run.callTool(shared.shell, { command: "pwd" })).text.trim());
    };
    for (const turn of ["One", "Two"]) {
      const answers = await Promise.all(projects.map(({ session }) => session.say(turn)));
      expect(answers.map(({ text }) => text)).toEqual(projects.map(({ project }) => project.folder));
    }
    for (const run of shared.standIn.requests) {
      const [own, other] = ruleOf(run).includes("Apples") ? projects : projects.toReversed();
      const seen = JSON.stringify([run.context, run.history, run.toolCalls]);
      expect(ruleOf(run).match(/Think of \w+/g)).toHaveLength(1);
      expect(ruleOf(run)).toContain(`folder is ${own.project.folder}.`);
      expect(seen).not.toContain(other.project.folder);
      expect(run.prompt).toMatch(/^(One|Two)$/);
    }
  });

  test("plan mode's reminder reaches the model, its edits are refused, and its going costs nothing", async () => {
    const { project, session, path } = await open();
    const write = `CALL write ${JSON.stringify({ [shared.pathKey]: path("a.txt"), content: "a" })}`;
    expect((await session.say(write, { agent: "plan" })).text).toContain("[write failed");
    expect(shared.standIn.requests[0].prompt).toMatch(/<system-reminder>.*plan mode/is);
    expect(project.status()).toEqual([]);

    await session.say(write, { agent: "build" });
    await session.say("Thanks", { agent: "build" });
    expect(project.status()).toEqual(["?? a.txt"]);
    expect(shared.world.actions(session.id)).toEqual(["start", "continue", "follow-up", "continue", "follow-up"]);
  });

  test("a call shows as soon as its name is known, as one card", async () => {
    const { session, path } = await open();
    const shown = Promise.withResolvers();
    shared.standIn.script = async (run) => {
      const id = run.nameTool("write");
      await shown.promise;
      await run.callTool("write", { [shared.pathKey]: path("big.txt"), content: "x" }, { id });
      run.text("Done");
    };
    const turn = session.say("Write");
    await expect.poll(session.toolParts).toMatchObject([{ tool: "write", state: { status: "pending" } }]);
    shown.resolve();
    await turn;
    expect(await session.toolParts()).toMatchObject([{ tool: "write", state: { status: "completed" } }]);
  });

  test("a call that is named and never made costs no extra request, and upsets no other provider", async () => {
    const { session } = await open(configFile({ provider: (await startOtherProvider()).forOpenCode }));
    shared.standIn.script = async (run) => {
      shared.standIn.script = promptScript;
      run.nameTool("write");
      await expect.poll(session.toolParts).toHaveLength(1);
      run.text("Never mind");
    };
    expect((await session.say("Write")).text).toBe("Never mind");
    await session.say("Next");
    expect(shared.standIn.requests.map(({ prompt }) => prompt)).toEqual(["Write", "Next"]);
    expect((await session.say("And you?", { providerID: "other", model: "m" })).text).toBe("Said by another");
  });

  test("thinking, repeated deltas, a megabyte of text and usage arrive whole", async () => {
    const { session } = await open();
    const large = "é".repeat(500_000);
    shared.standIn.script = (run) => {
      run.thinking("Hm", "m");
      for (const delta of ["ha", "ha", "\n", "\n", large]) run.text(delta);
      run.usage({ input: 1000, cacheRead: 600, cacheWrite: 100, output: 50, reasoning: 20 });
    };
    const { text, parts, tokens } = await session.say("Laugh");
    expect(text === `haha\n\n${large}`).toBe(true);
    expect(parts.filter(({ type }) => type === "reasoning")).toMatchObject([{ text: "Hmm" }]);
    expect(tokens).toMatchObject({ input: 300, output: 30, reasoning: 20, cache: { read: 600, write: 100 } });
    expect(shared.standIn.requests[0].transport).toBe("http/1.1");
  });

  test("attachments: text as text, and images and PDFs from the user and from tools, also after a rebuild", async () => {
    const { session, path } = await open();
    writeFileSync(path("notes.txt"), "Buy milk");
    writeFileSync(path("shot.png"), Buffer.from(PNG, "base64"));
    writeFileSync(path("read.pdf"), pdfOf(["Read by a tool"]));
    const files = [
      { mime: "text/plain", name: "notes.txt", url: `file://${path("notes.txt")}` },
      { mime: "application/pdf", name: "paper.pdf", url: PDF_URL },
      { mime: "image/png", name: "a.png", url: `data:image/png;base64,${PNG}` },
    ];
    shared.standIn.script = async (run) => {
      shared.standIn.script = promptScript;
      await run.callTools(
        ["shot.png", "read.pdf", "notes.txt"].map((name) => ({ name: "read", args: { [shared.pathKey]: path(name) } })),
      );
      run.text("Seen");
    };
    await session.say("Look", { files });
    // With its record gone, the conversation has to be rebuilt.
    for (const folder of shared.world.agentFolders()) rmSync(folder, { recursive: true });
    await session.say("Again");

    const image = { mimeType: "image/png", data: PNG };
    const [first, rebuilt] = shared.standIn.requests;
    expect(first.prompt).toMatch(new RegExp(`Buy milk.*paper\\.pdf.*${PDF_TEXT}`, "s"));
    expect(first.toolCalls[1].result.text).toContain("Read by a tool");
    expect(first).toMatchObject({ images: [image], steers: [] });
    expect(first.toolCalls.map(({ result }) => result.images)).toEqual([[image], [], []]);
    expect(rebuilt.images).toEqual([image, image]);
  });

  test("an agent's step limit reaches the model, and the next turn is a follow-up", async () => {
    const { session } = await open(configFile({ agent: { build: { steps: 2 } } }));
    shared.standIn.script = async (run) => {
      shared.standIn.script = (next) => next.text(next.prompt);
      run.text((await run.callTool("glob", { pattern: "*" })).text);
    };
    expect((await session.say("Go")).text).toContain("MAXIMUM STEPS");
    await session.say("Next");
    // OpenCode 2 also takes the tools away, and only a new run can have other tools.
    const atTheLimit = shared.version === 1 ? "continue" : "catch-up";
    expect(shared.world.actions(session.id)).toEqual(["start", atTheLimit, "follow-up"]);
  });
});
