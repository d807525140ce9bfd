// Both OpenCodes' terminal UIs, used as a person would use them.
import { describe, expect, test } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { expectNoReadSentAgain, READ_FILES, readAndSpeak } from "../support/interrupted-reads.ts";
import { isTitle, OPENCODES } from "../support/opencode.ts";
import { prepareOpenCode } from "../support/opencode-home.ts";
import { openTerminal } from "../support/terminal.ts";
import { isAlive, worldForTest } from "../support/world.ts";

describe.each([2, 1])("OpenCode %i", (version) => {
  const { program, shell, pathKey } = OPENCODES[version];

  async function open(prompt) {
    const world = await worldForTest();
    const project = world.project(READ_FILES);
    world.standIn.script = (run) => {
      if (isTitle(run)) return run.text("A title");
      if (run.prompt === "Read them") return readAndSpeak(run, (name) => ["read", { [pathKey]: name }]);
      return run.prompt.startsWith("CALL") ? promptScript(run) : run.text(`Heard ${run.prompt.length} characters`);
    };
    const config = { model: "cursor/composer-2.5", permission: { bash: "ask" } };
    const env = { ...world.env, ...prepareOpenCode(world.home, config) };
    const terminal = openTerminal(program, ["--prompt", prompt], { cwd: project.folder, env });
    const hides = (text) => expect.poll(terminal.screen).not.toContain(text);
    /** Types a line, and presses Enter once the screen shows `cue`. */
    async function enter(line, cue = line) {
      terminal.type(line);
      await terminal.shows(cue);
      terminal.type("\r");
    }
    return { world, project, terminal, enter, hides };
  }

  test("a tool and a delegated task each ask for permission, Esc costs no read again, and nothing of the SDK is drawn", async () => {
    const { world, project, terminal, enter, hides } = await open(
      `CALL ${shell} {"command":"echo $((6*7)) | tee made.txt"}`,
    );
    await terminal.shows("Allow once");
    terminal.type("\r");
    await terminal.shows(`${shell} returned: 42`);
    expect(terminal.screen()).not.toContain("load completed");
    expect(project.read("made.txt")).toBe("42\n");

    await enter('CALL cursor_delegate {"task":"Tidy up"}');
    await terminal.shows(
      "Call tool cursor_delegate: Tidy up (Cursor will use its own file and shell tools, without asking again",
    );
    terminal.type("\r");
    await terminal.shows("cursor_delegate returned: Heard 7 characters");
    await hides("interrupt");

    await enter("Read them");
    await terminal.shows("Half of it");
    terminal.type("\u001b");
    await terminal.shows("again to interrupt");
    terminal.type("\u001b");
    await terminal.shows("interrupted");
    await enter("Go another way");
    const next = await world.standIn.waitForRun((run) => run.prompt.endsWith("Go another way"));
    await next.ended;
    expectNoReadSentAgain(next);
    terminal.type("\u0003");
    await terminal.exited;
    await expect.poll(() => world.engines().filter(isAlive)).toEqual([]);
  });

  test("after /undo and after /fork, the next turn sends only its new message", async () => {
    const { world, terminal, enter, hides } = await open("Kept");
    const latest = () => world.standIn.requests.findLast((run) => !isTitle(run));
    async function say(text) {
      await enter(text);
      await terminal.shows(`Heard ${text.length} characters`);
      await hides("interrupt");
    }
    /** OpenCode puts the message that it went back to in the prompt, and Ctrl+C clears that. */
    async function goBack(to) {
      await hides(`Heard ${to.length} characters`);
      await terminal.shows(to);
      terminal.type("\u0003");
      await hides(to);
    }
    await terminal.shows("Heard 4 characters");
    await hides("interrupt");
    await say("Regretted");

    await enter("/undo", "Undo previous message");
    await goBack("Regretted");
    await say("Edited");
    expect(latest()).toMatchObject({ prompt: "Edited", history: [{ text: "Kept" }, { text: "Heard 4 characters" }] });

    await enter("/fork", "Fork session");
    await terminal.shows("Full session");
    terminal.type("\r");
    await hides("Full session");
    // The fork's name is in the title of the window.
    await expect.poll(terminal.raw).toContain("(fork");
    await say("In the fork");
    expect([latest().prompt, latest().history.length]).toEqual(["In the fork", 4]);
    expect(world.log().flatMap(({ action }) => (["rewind", "fork", "rebuild"].includes(action) ? action : []))).toEqual(
      ["rewind", "fork"],
    );
  });
});
