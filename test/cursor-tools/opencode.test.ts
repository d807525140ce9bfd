// Cursor's own tools in the real OpenCodes.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { configFile, isSummary, serveOpenCode, inBothOpenCodes } from "../support/opencode.ts";
import { PLUGIN_URL } from "../support/opencode-home.ts";
import { startOtherProvider } from "../support/other-provider.ts";
import { FILES, PLAN, useEveryTool } from "./every-tool.ts";

const other = await startOtherProvider();
const OPTIONS = {
  env: { ANYCURSOR_TOOLS: "cursor" },
  config: { provider: other.forOpenCode, permission: { bash: "deny", edit: "ask" }, skills: { paths: ["skills"] } },
};
const SKILL = { "skills/haiku/SKILL.md": "---\nname: haiku\ndescription: Writes haiku\n---\nCount the syllables.\n" };
const use = ([tool, input]) => `CALL opencode_${tool} ${JSON.stringify(input)}`;

inBothOpenCodes(
  (shared) => {
    let project;

    function open() {
      project ??= shared.world.project({ ...FILES, ...SKILL });
      return shared.opencode.session(project.folder);
    }
    /** Without the notice of the first use, which goes to whichever test runs first. */
    const cardsOf = async (session) => (await session.toolParts()).filter(({ tool }) => tool !== "cursor_notice");
    const outcomes = async (session) => (await cardsOf(session)).map(({ state }) => state.error ?? state.output);

    test("the first use says that permissions do not apply, and the second does not", async () => {
      rmSync(join(shared.world.state, "notices"), { recursive: true, force: true });
      const session = await open();
      await session.say("TEXT One");
      await session.say("TEXT Two");
      expect((await session.toolParts()).map(({ state }) => state.input.input)).toEqual([
        expect.stringContaining("OpenCode's permissions and tool switches do not apply"),
      ]);
    });

    test("equal calls raise no prompt, and a skill runs in OpenCode within the same run", async () => {
      const session = await open();
      const reads = "OWN read notes.txt\n".repeat(4);
      const { text } = await session.say(`${reads}${use(shared.skill("haiku"))}`);
      expect(text).toContain("Count the syllables");
      expect((await cardsOf(session)).map(({ tool }) => tool)).toEqual(["read", "read", "read", "read", "skill"]);
      const offered = shared.standIn.requests.flatMap(({ tools }) => tools.map(({ name }) => name));
      expect(offered.filter((name) => !/delegate|read_more/.test(name))).toEqual(
        (shared.version === 1 ? ["question", "skill", "task"] : ["question", "skill", "subagent", "execute"]).map(
          (name) => `opencode_${name}`,
        ),
      );
    });

    test("a tool that outlasts a step of OpenCode's is not shown as aborted", async () => {
      const session = await open();
      shared.standIn.script = async (run) => {
        const end = run.own.begin("task", { description: "Survey" });
        await run.callTool("opencode_skill", shared.skill("haiku")[1]);
        end({ success: { steps: [{ assistant: { text: "Surveyed" } }] } });
      };
      await session.say("Go");
      expect(await outcomes(session)).toEqual([
        expect.stringContaining("Still running"),
        expect.any(String),
        "Surveyed",
      ]);
    });

    test("the plan agent and its subagents get Cursor's plan mode", async () => {
      const session = await open();
      await session.say(use(shared.subagent("Look", "explore")), { agent: "plan" });
      await session.say("TEXT Built", { agent: "build" });
      expect(shared.standIn.requests.map(({ request }) => request.action.user.message.mode)).toEqual([3, 3, 1]);
    });

    test("a project cannot set the tool mode", async () => {
      const { folder } = shared.world.project(configFile({ plugin: [[PLUGIN_URL, { tools: "cursor" }]] }));
      const { error } = await (await shared.opencode.session(folder)).say("TEXT Hi");
      expect(error.message).toContain('"tools" cannot be set there');
    });

    test("every card, finished or not, is stored once and survives a restart, another provider and /compact", async () => {
      let session = await open();
      const { standIn } = shared;
      standIn.script = async (run) => {
        run.text("First. ");
        await useEveryTool(run);
        run.text("Last.");
      };
      const { parts, error } = await session.say("Go");
      expect(error).toBeUndefined();
      expect(
        parts.flatMap((part) => part.tool ?? part.text?.trim() ?? []).filter((name) => name !== "cursor_notice"),
      ).toEqual([
        ...`First. read ${shared.shell} edit delete list glob grep codesearch todowrite plan`.split(" "),
        PLAN,
        ..."subagent mcp websearch cursor_generateImage Last. websearch webfetch webfetch".split(" "),
      ]);
      const stateOf = (name) => parts.find(({ tool }) => tool === name).state;
      expect(stateOf(shared.shell)).toMatchObject({ status: "completed", output: "shell-said-42" });
      if (shared.version === 1) {
        expect(stateOf("bash").metadata.output).toBe("shell-said-42");
        expect(stateOf("edit").metadata.diff).toContain("-two\n+three");
        expect(await shared.opencode.call("GET", `/session/${session.id}/todo`, project.folder)).toEqual([]);
      } else {
        expect(stateOf("edit").output).toContain("-two\n+three");
      }

      standIn.script = (run) => void run.own.begin("read", { path: "lost" });
      await session.say("Lose one");
      standIn.script = async (run) => {
        run.own.begin("glob", { pattern: "*" });
        await run.own.shell("echo again >> log.txt");
        run.fail("unavailable", "overloaded, try again later");
      };
      expect((await session.say("Fail")).error.message).toContain("nothing is repeated");
      standIn.script = promptScript;
      await session.type("OWN shell sleep 600");
      await expect.poll(async () => (await session.toolParts()).at(-1).state.status).toBe("running");
      await session.abort();
      const unfinished = async () =>
        (await session.toolParts()).flatMap(
          ({ state }) => (shared.version === 1 ? state.input.error : state.error) ?? [],
        );
      await expect
        .poll(unfinished)
        .toEqual([
          "Cursor read did not complete: missing completion",
          "Cursor glob did not complete: run failed",
          shared.version === 1 ? "Cursor shell did not complete: aborted" : "Tool execution interrupted",
        ]);
      expect(shared.world.actions(session.id)).toEqual(["start", "follow-up", "follow-up", "catch-up"]);

      const before = await session.toolParts();
      await shared.opencode.stop();
      shared.opencode = await serveOpenCode(shared.world, shared.options);
      session = shared.opencode.attach(project.folder, session.id);
      expect((await session.say("And you?", { providerID: "other", model: "m" })).text).toBe("Said by another");
      expect(JSON.stringify(other.requests)).toContain("shell-said-42");

      standIn.script = async (run) => {
        if (isSummary(run)) await run.own.shell("echo summary >> log.txt");
        run.text(isSummary(run) ? "## Objective\nA summary" : "Going on");
      };
      await session.compact();
      expect(standIn.requests.at(-1).prompt).toContain("shell-said-42");
      expect((await session.say("Go on")).text).toBe("Going on");
      expect(await session.toolParts()).toEqual(before);
      expect(project.read("log.txt")).toBe("ran\nagain\n");
      expect(project.status()).toEqual([" M notes.txt", "?? log.txt"]);
    });
  },
  () => OPTIONS,
);
