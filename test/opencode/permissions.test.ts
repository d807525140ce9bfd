import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { configFile, inBothOpenCodes } from "../support/opencode.ts";

const MCP_SERVER = join(import.meta.dirname, "../support/mcp-server.ts");

inBothOpenCodes((shared) => {
  async function open(config) {
    const project = shared.project(configFile(config));
    return {
      project,
      session: await shared.opencode.session(project.folder),
      path: (name) => join(project.folder, name),
    };
  }

  test("with bash and edit denied nothing changes, even when the service asks the SDK directly", async () => {
    const { project, session, path } = await open({ permission: { bash: "deny", edit: "deny" } });
    shared.standIn.script = async (run) => {
      await run.callTool(shared.shell, { command: "touch by-bash" });
      await run.callTool("write", { [shared.pathKey]: path("by-write"), content: "x" });
      for (const kind of ["shell", "shellStream", "backgroundShell"])
        await run.native(kind, { command: `touch ${path(kind)}` });
      await run.native("write", { path: path("by-native-write"), text: "x" });
      await run.native("delete", { path: path("README.md") });
      run.text("Tried");
    };
    for (const turn of ["One", "Two"]) expect((await session.say(turn)).text).toBe("Tried");
    expect(shared.standIn.requests.map((run) => run.toolCalls.length)).toEqual([7, 7]);
    expect(shared.standIn.requests[0].toolCalls.slice(0, 2)).toMatchObject(
      Array(2).fill({ result: { isError: true } }),
    );
    expect(project.status()).toEqual([]);
  });

  test("an MCP tool meets its own rule, under its own name", async () => {
    const { project, session } = await open({
      mcp: { files: { type: "local", command: [process.execPath, MCP_SERVER, "by-mcp.txt"] } },
      permission: { files_write: "ask" },
    });
    await shared.opencode.toolsConnected(project.folder);
    const call =
      shared.version === 1 ? "CALL files_write {}" : 'CALL execute {"code":"return await tools.files.write({})"}';
    // OpenCode 2 can report a server as connected before it offers the tools. Such a turn ends unasked, and is tried again.
    let wasAsked = false;
    async function sayUntilAsked(triesLeft) {
      const reply = await session.say(call);
      return wasAsked || triesLeft === 0 ? reply : sayUntilAsked(triesLeft - 1);
    }
    const turn = sayUntilAsked(50);
    const prompt = await session.permission();
    wasAsked = true;
    expect(prompt.permission).toBe("files_write");
    await prompt.answer("reject", "Not that file");
    expect((await turn).text).toMatch(/Not that file/);
    expect(project.status()).toEqual([]);
  });

  describe("with bash on ask", () => {
    const CHOICES = {
      approval: {
        act: (prompt) => prompt.answer("once"),
        goesOn: `${shared.shell} returned`,
        changes: ["?? made.txt"],
      },
      "rejection with feedback": {
        act: (prompt) => prompt.answer("reject", "Use the other one"),
        goesOn: "Use the other one",
      },
      "rejection without feedback": { act: (prompt) => prompt.answer("reject"), restated: "(rejected|declined)" },
      Esc: { act: (_, session) => session.abort(), restated: "(aborted|interrupted)" },
    };

    test.each(Object.entries(CHOICES))(
      "%s leaves no parked run, and a conversation that goes on",
      async (_, choice) => {
        const { project, session } = await open({ permission: { bash: "ask" } });
        const turn = session.say(`CALL ${shared.shell} {"command":"touch made.txt"}`);
        const prompt = await session.permission();
        expect([prompt.permission, project.status(), shared.standIn.openRuns().length]).toEqual([shared.shell, [], 1]);

        await choice.act(prompt, session);
        expect((await turn).text).toContain(choice.goesOn ?? "");
        await shared.standIn.requests[0].ended;
        expect((await session.say("TEXT Onward")).text).toBe("Onward");

        const [first, next] = shared.standIn.requests;
        expect(next.conversationId).toBe(first.conversationId);
        expect(next.prompt).toMatch(
          choice.restated ? new RegExp(`touch made.txt.*${choice.restated}.*Onward$`, "s") : /^TEXT Onward$/,
        );
        expect([project.status(), shared.standIn.openRuns()]).toEqual([choice.changes ?? [], []]);
      },
    );
  });

  test("Esc while text streams closes the run, and the conversation goes on", async () => {
    const { project, session } = await open({});
    const screen = await shared.opencode.watch(project.folder);
    const turn = session.say("TEXT Half-way\nSLEEP 600000");
    await expect.poll(screen.text).toContain("Half-way");
    await session.abort();
    expect((await turn).error.isAbort).toBe(true);
    await shared.standIn.requests[0].ended;
    expect((await session.say("TEXT Onward")).text).toBe("Onward");
    expect(shared.world.actions(session.id)).toEqual(["start", "catch-up"]);
  });
});
