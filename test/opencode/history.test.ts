import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { configFile, inBothOpenCodes, runOpenCode } from "../support/opencode.ts";
import { startOtherProvider } from "../support/other-provider.ts";

const { forOpenCode: provider } = await startOtherProvider();
const config = { provider, permission: { bash: "ask" }, agent: { poet: { mode: "primary", prompt: "Rhyme." } } };
const OTHER = { providerID: "other", model: "m" };
inBothOpenCodes(
  (shared) => {
    const BASH = `CALL ${shared.shell} {"command":"echo ran-once"}`;
    let project;

    function open() {
      project ??= shared.world.project();
      return shared.opencode.session(project.folder);
    }

    /** All that the latest run's agent knows. */
    const known = () => JSON.stringify([shared.standIn.requests.at(-1).history, shared.standIn.requests.at(-1).prompt]);

    test("Cursor forgets an undone turn", async () => {
      const session = await open();
      await session.say("TEXT Kept");
      await session.say("TEXT Regretted");
      await session.undo();
      await session.say("TEXT Edited");
      expect(known()).toMatch(/Kept.*Edited/);
      expect(known()).not.toContain("Regretted");
      expect(shared.standIn.requests.at(-1).prompt).toBe("TEXT Edited");
    });

    test("Cursor forgets its own reply when the same message was answered by another provider instead", async () => {
      const session = await open();
      await session.say("Hi");
      await session.undo();
      await session.say("Hi", OTHER);
      await session.say("And you?");
      expect(known()).toContain("Said by another");
      expect(known()).not.toContain("Hello from the stand-in");
    });

    test("a fork and its origin go their own ways", async () => {
      const session = await open();
      await session.say("TEXT Shared");
      const fork = await session.fork();
      await fork.say("TEXT Forked");
      expect(known()).toMatch(/Shared.*Forked/);
      expect(shared.standIn.requests.at(-1).prompt).toBe("TEXT Forked");
      await session.say("Original");
      expect(known()).not.toContain("Forked");
      expect(shared.standIn.requests.at(-1).prompt).toBe("Original");
    });

    test("a text part that a plugin adds to the newest message only costs nothing", async () => {
      const plugin = pathToFileURL(join(import.meta.dirname, "note-plugin")).href;
      const session = await shared.opencode.session(shared.world.project(configFile({ plugin: [plugin] })).folder);
      for (const text of ["One", 'CALL glob {"pattern":"*"}', "Three"]) await session.say(text);
      expect(shared.standIn.requests.map(({ prompt }) => prompt)).toEqual(
        ["One", 'CALL glob {"pattern":"*"}', "Three"].map((text) => `${text}\n\nA plugin's note.`),
      );
    });

    test("another provider's turn and the user's own shell command are caught up on, and nothing else is resent", async () => {
      const session = await open();
      await session.say("TEXT Early");
      await session.say("Ask the other", OTHER);
      await session.shell("echo by-hand");
      await session.say("Back");
      const [first, last] = shared.standIn.requests;
      expect(last.prompt).toMatch(/Ask the other.*Said by another.*by-hand.*Back$/s);
      expect([last.conversationId, last.prompt.includes("Early")]).toEqual([first.conversationId, false]);
    });

    test("switching between Cursor's models keeps the agent, though OpenCode rewrites the reasoning", async () => {
      const session = await open();
      await session.say("THINK 3\nTEXT One");
      await session.say("THINK 3\nTEXT Two", { model: "claude-opus-5@1m" });
      await session.say("TEXT Three", { model: "composer-2.5:fast" });
      expect(shared.world.actions(session.id)).toEqual(["start", "follow-up", "follow-up"]);
      const sent = shared.standIn.requests.map(
        ({ model }) => `${model.id} ${model.params.map(({ id, value }) => `${id}=${value}`).join()}`,
      );
      expect(sent).toEqual([
        "composer-2.5 fast=false",
        "claude-opus-5 cyber=false,thinking=true,context=1m,effort=high,fast=false",
        "composer-2.5 fast=true",
      ]);
    });

    /** Sends a message while a tool waits for permission, then lets the tool run. */
    async function typeDuringTool(options) {
      const session = await open();
      const turn = session.say(BASH);
      const prompt = await session.permission();
      await session.type("Also this", options);
      await prompt.answer("once");
      await turn;
      expect(await session.toolParts()).toHaveLength(1);
      expect(shared.standIn.openRuns()).toEqual([]);
    }

    test("a message typed during a tool steers the run", async () => {
      await typeDuringTool();
      expect(shared.standIn.requests).toMatchObject([{ steers: [{ text: "Also this", taken: true }] }]);
    });

    test("a model switch during a tool takes effect at once", async () => {
      await typeDuringTool({ model: "gemini-3.1-pro" });
      expect(shared.standIn.requests[1]).toMatchObject({
        model: { id: "gemini-3.1-pro" },
        prompt: expect.stringMatching(/\nran-once\n.*Also this$/s),
      });
    });

    test("an agent switch during a tool takes effect at once", async () => {
      await typeDuringTool({ agent: "poet" });
      const { text } = shared.standIn.requests.at(-1).view;
      for (const words of ["Rhyme.", "\nran-once\n", "Also this"]) expect(text).toContain(words);
    });

    test("deleting a session deletes its state, also while its run is parked", async () => {
      const before = shared.world.agentFolders();
      const [idle, parked] = [await open(), await open()];
      await idle.say("Hi");
      await parked.type(BASH);
      await parked.permission();
      expect(shared.world.agentFolders()).toHaveLength(before.length + 2);
      await Promise.all([idle.remove(), parked.remove()]);
      await expect.poll(shared.world.agentFolders).toEqual(before);
      await shared.standIn.requests[1].ended;
    });

    test("a session that is deleted by the command loses its state, and no other session does", async () => {
      await (await open()).say("Kept");
      const before = shared.world.agentFolders();
      const doomed = await open();
      await doomed.say("Doomed");
      const options = { ...shared.options, cwd: project.folder };
      expect((await runOpenCode(shared.world, ["session", "delete", doomed.id], options)).code).toBe(0);
      // OpenCode 2 loads no plugin for that command, so the loss is noticed when it next opens a project.
      await (await shared.opencode.session(shared.world.project().folder)).say("Elsewhere");
      await expect.poll(() => shared.world.agentFolders().length).toBe(before.length + 1);
      expect(shared.world.agentFolders()).toEqual(expect.arrayContaining(before));
    });
  },
  () => ({ config }),
);
