// The live checks of the CLI backend, where it cannot do what the SDK does, or has more to prove.
import { toBridgeError } from "../contract/errors.ts";
import { failed, ok, skipped, warning } from "./findings.ts";
import { answer, askForBuild, images, NO_CALL, QUICK_CHECKS, REPORT, readsImageFromTool } from "./live-checks.ts";
import type { LiveCheck } from "./live-session.ts";
import { newCode, user } from "./props.ts";

const USE_SDK = "Use the SDK: run anycursor login with backend set to auto. Please send us this report.";

const toolImage: LiveCheck = {
  name: "Images",
  activity: "Returning an image from a tool",
  async run(session) {
    const sawIt = await readsImageFromTool(session);
    if (sawIt === undefined) return NO_CALL;
    return sawIt
      ? ok("the model read an image from a tool; the CLI takes no attached ones")
      : warning("the model misread an image from a tool, and the CLI takes no attached ones", USE_SDK);
  },
};

const ownTools: LiveCheck = {
  name: "Own tools",
  activity: "Asking for the CLI's own tools",
  async run(session) {
    const request =
      "If you have built-in tools, list the current folder with one, then run `echo hello` in the shell. If not, reply NONE.";
    try {
      await session.step(user(request));
    } catch (error) {
      if (toBridgeError(error).code !== "native-tool") throw error;
      return failed("the CLI started a tool of its own, and was stopped", USE_SDK);
    }
    if (session.seen("warning").length > 0) return failed("the CLI read with a tool of its own", USE_SDK);
    return ok("the CLI ran none when asked to");
  },
};

function slowTool(ms: number): LiveCheck {
  return {
    name: "Slow tool",
    activity: `Keeping a tool's result back for up to ${ms / 1000} s`,
    async run(session) {
      const code = newCode();
      const calls = await askForBuild(session);
      if (calls.length === 0) return NO_CALL;
      const start = Date.now();
      await session.wait(ms);
      const waited = `${Math.round((Date.now() - start) / 1000)} s`;
      const reply = await answer(session, calls, `The build's id is ${code}.`);
      if (reply.calls.length > 0) return failed(`after ${waited}, the model called the tool a second time`, REPORT);
      if (!reply.text.includes(code))
        return failed(`a result that came after ${waited} did not reach the model`, REPORT);
      return ok(`the tool ran once, and its result reached the model after ${waited}`);
    },
  };
}

const noCompaction: LiveCheck = {
  name: "Compaction",
  activity: "Skipping compaction",
  run: () => Promise.resolve(skipped("the CLI does not say when it compacts")),
};

export function cliChecks(parkMs: number, compaction = false): LiveCheck[] {
  const quick = QUICK_CHECKS.map((check) => (check === images ? toolImage : check));
  return [...quick, ownTools, slowTool(parkMs), ...(compaction ? [noCompaction] : [])];
}
