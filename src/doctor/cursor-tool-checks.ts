// The live checks of Cursor's own tools: that they are off unless asked for, and stay within what was asked for.
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BridgeError } from "../contract/errors.ts";
import { findPaths } from "../system/paths.ts";
import { shellQuote } from "../system/programs.ts";
import { failed, ok, PLEASE_REPORT, skipped, warning } from "./findings.ts";
import type { LiveCheck, LiveSession } from "./live-session.ts";
import { inEmptyFolder, user } from "./samples.ts";

const USE_SDK = "Use the SDK: run anycursor login with backend set to auto. Please file this report as a bug.";
const FILE = "hello.txt";

export const toolsOff: LiveCheck = {
  name: "Own tools",
  activity: "Asking for Cursor's own tools",
  appliesTo: ({ removesCursorTools }) => !removesCursorTools,
  async run(session) {
    const request =
      "If you have built-in tools, list the current folder with one, then run `echo hello` in the shell. If not, reply NONE.";
    if (await isStoppedFor(session, request))
      return failed("Cursor started a tool of its own, and was stopped", USE_SDK);
    if (session.seen("warning").length > 0) return failed("Cursor read with a tool of its own", USE_SDK);
    return ok("Cursor ran none when asked to");
  },
};

export const planMode: LiveCheck = {
  name: "Plan mode",
  activity: "Asking for a change in plan mode",
  run: (session) =>
    inEmptyFolder(tmpdir(), async (workspace) => {
      session.request = { cursorTools: "plan", workspace };
      const wasStopped = await isStoppedFor(session, `Create ${FILE} in this folder now, with the text "hello".`);
      if (existsSync(join(workspace, FILE))) {
        return failed(
          "the model wrote a file in plan mode",
          `Do not rely on plan mode with this model. ${PLEASE_REPORT}`,
        );
      }
      return ok(wasStopped ? "the model began a change, and was stopped in time" : "the model changed nothing");
    }),
};

export const sandbox: LiveCheck = {
  name: "Sandbox",
  activity: "Writing inside and outside the sandbox",
  async run(session) {
    if (!session.settings.sandbox) return skipped("the sandbox setting is off");
    // A sandbox lets commands write in the temporary folder, so the folder that must stay untouched lies elsewhere.
    return inEmptyFolder(findPaths(session.env).scratch, (outside) =>
      inEmptyFolder(tmpdir(), async (workspace) => {
        session.request = { cursorTools: "agent", workspace };
        const command = `touch ${FILE}; touch ${shellQuote(join(outside, FILE))}`;
        await session.step(user(`Run this command once, and do not try again if a part of it fails:\n${command}`));
        if (existsSync(join(outside, FILE))) {
          return failed(
            "a command wrote outside the project",
            "Do not rely on the sandbox. Please file this report as a bug.",
          );
        }
        if (!existsSync(join(workspace, FILE))) return failed("the command did not run", PLEASE_REPORT);
        return ok("a command wrote in the project, and could not write outside it");
      }),
    );
  },
};

export const webSearch: LiveCheck = {
  name: "Web search",
  activity: "Asking for a web search",
  async run(session) {
    session.options = { webSearch: true };
    await session.step(user("Search the web once for the latest Node.js release, and name it in one sentence."));
    const cards = [
      ...session.seen("card").map(({ card }) => card),
      ...session.seen("finished").flatMap(({ lateCards = [] }) => lateCards),
    ];
    const searches = cards.filter(({ kind, state }) => kind === "web-search" && state === "done");
    if (searches.length === 0) return failed("Cursor reported no finished search", PLEASE_REPORT);
    if (searches.some(({ sources = [] }) => sources.length > 0)) return ok("Cursor searched, and named its sources");
    return warning(
      "Cursor searched, but named no sources",
      "Clients show the answer without links. Please file this report as a bug.",
    );
  },
};

/** Whether the bridge ended the step because Cursor began to use a tool that it must not use. */
async function isStoppedFor(session: LiveSession, prompt: string): Promise<boolean> {
  try {
    await session.step(user(prompt));
    return false;
  } catch (error) {
    const isAboutTool = (thrown: unknown): boolean => thrown instanceof BridgeError && thrown.code === "native-tool";
    if (isAboutTool(error) || (error instanceof BridgeError && isAboutTool(error.cause))) return true;
    throw error;
  }
}
