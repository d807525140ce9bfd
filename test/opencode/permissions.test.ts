import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { configFile, useOpenCode } from "../support/opencode.ts";

const shared = useOpenCode();
const MCP_SERVER = join(import.meta.dirname, "../support/mcp-server.ts");

async function open(config) {
  const project = shared.world.project(configFile(config));
  return {
    project,
    session: await shared.opencode.session(project.folder),
    path: (name) => join(project.folder, name),
  };
}

test("with bash and edit denied nothing changes, even when the service asks the SDK directly", async () => {
  const { project, session, path } = await open({ permission: { bash: "deny", edit: "deny" } });
  shared.standIn.script = async (run) => {
    await run.callTool("bash", { command: "touch by-bash", description: "Touch" });
    await run.callTool("write", { filePath: path("by-write"), content: "x" });
    for (const kind of ["shell", "shellStream", "backgroundShell"])
      await run.native(kind, { command: `touch ${path(kind)}` });
    await run.native("write", { path: path("by-native-write"), text: "x" });
    await run.native("delete", { path: path("README.md") });
    run.text("Tried");
  };
  for (const turn of ["One", "Two"]) expect((await session.say(turn)).text).toBe("Tried");
  expect(shared.standIn.requests.map((run) => run.toolCalls.length)).toEqual([7, 7]);
  expect(shared.standIn.requests[0].toolCalls.slice(0, 2)).toMatchObject(Array(2).fill({ result: { isError: true } }));
  expect(project.status()).toEqual([]);
});

test("an MCP tool meets its own rule, under its own name", async () => {
  const { project, session } = await open({
    mcp: { files: { type: "local", command: [process.execPath, MCP_SERVER, "by-mcp.txt"] } },
    permission: { files_write: "ask" },
  });
  const turn = session.say("CALL files_write {}");
  const prompt = await session.permission();
  expect(prompt.permission).toBe("files_write");
  await prompt.answer("reject", "Not that file");
  expect((await turn).text).toMatch(/files_write failed.*Not that file/s);
  expect(project.status()).toEqual([]);
});

describe("with bash on ask", () => {
  const CHOICES = {
    approval: { act: (prompt) => prompt.answer("once"), goesOn: "bash returned", changes: ["?? made.txt"] },
    "rejection with feedback": {
      act: (prompt) => prompt.answer("reject", "Use the other one"),
      goesOn: "Use the other one",
    },
    "rejection without feedback": { act: (prompt) => prompt.answer("reject"), restated: "rejected" },
    Esc: { act: (_, session) => session.post("abort"), restated: "aborted" },
  };

  test.each(Object.entries(CHOICES))("%s leaves no parked run, and a conversation that goes on", async (_, choice) => {
    const { project, session } = await open({ permission: { bash: "ask" } });
    const turn = session.say('CALL bash {"command":"touch made.txt","description":"Touch"}');
    const prompt = await session.permission();
    expect([prompt.permission, project.status(), shared.standIn.openRuns().length]).toEqual(["bash", [], 1]);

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
  });
});

test("Esc while text streams closes the run, and the conversation goes on", async () => {
  const { project, session } = await open({});
  const events = await shared.opencode.watch(project.folder);
  const turn = session.say("TEXT Half-way\nSLEEP 600000");
  await expect.poll(() => events.map(({ properties }) => properties.delta)).toContain("Half-way");
  await session.post("abort");
  expect((await turn).error.name).toBe("MessageAbortedError");
  await shared.standIn.requests[0].ended;
  expect((await session.say("TEXT Onward")).text).toBe("Onward");
  expect(shared.world.actions(session.id)).toEqual(["start", "catch-up"]);
});
