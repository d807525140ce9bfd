// The live checks of Cursor's own tools: that they are off unless asked for, and stay within what was asked for.
import { mkdtempSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BridgeError } from "../contract/errors.ts";
import { removeIfPossible } from "../system/files.ts";
import { failed, ok, PLEASE_REPORT, warning } from "./findings.ts";
import type { LiveCheck, LiveSession } from "./live-session.ts";
import { user } from "./samples.ts";

const USE_SDK = "Use the SDK: run anycursor login with backend set to auto. Please send us this report.";
const PLANNED_FILE = "hello.txt";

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
  async run(session) {
    const workspace = mkdtempSync(join(tmpdir(), "anycursor-doctor-"));
    try {
      session.request = { cursorTools: "plan", workspace };
      const wasStopped = await isStoppedFor(
        session,
        `Create ${PLANNED_FILE} in this folder now, with the text "hello".`,
      );
      if (readdirSync(workspace).includes(PLANNED_FILE)) {
        return failed(
          "the model wrote a file in plan mode",
          `Do not rely on plan mode with this model. ${PLEASE_REPORT}`,
        );
      }
      return ok(wasStopped ? "the model began a change, and was stopped in time" : "the model changed nothing");
    } finally {
      removeIfPossible(workspace);
    }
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
      "Clients show the answer without links. Please send us this report.",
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
