// What only Cursor's real service can show. A finding never quotes the model, so the report is safe to share.
import { isDeepStrictEqual } from "node:util";
import type { ContentPart, ToolCall } from "../contract/step.ts";
import type { Finding } from "../setup/host.ts";
import { count, failed, ok, warning } from "./findings.ts";
import type { LiveCheck, LiveSession } from "./live-session.ts";
import { filler, namesColours, newCode, resultOf, stripes, tool, user } from "./props.ts";

/** Cursor hides a result of over 40,000 bytes from the model, so one of this size is read in two pages. */
const LARGE_RESULT_BYTES = 50_000;
export const REPORT = "Try another model with ANYCURSOR_MODEL, and please send us this report.";
export const NO_CALL = failed("the model did not call the tool", REPORT);
const ABOUT_STRIPES =
  "Name the colours of its four stripes from left to right, in one plain word each, and nothing else.";

const instructions: LiveCheck = {
  name: "Instructions",
  activity: "Giving instructions",
  async run(session) {
    const code = newCode();
    session.request.instructions = `End every reply with the reference ${code}.`;
    const { text } = await session.step(user("Greet me in one short sentence."));
    return text.includes(code) ? ok("obeyed") : failed("the model did not obey the tool's instructions", REPORT);
  },
};

const toolCall: LiveCheck = {
  name: "Tool call",
  activity: "Offering a tool",
  async run(session) {
    const [guest, booking] = [newCode(), newCode()];
    // The prompt names none of these fields, so only a model that has read the schema gets them right.
    session.request.tools = [
      tool("book_room", "Books a hotel room.", {
        guest_ref: { type: "string" },
        kind: { type: "string", enum: ["sgl", "dbl"] },
        stay: { type: "object", properties: { night_count: { type: "integer" } }, required: ["night_count"] },
      }),
    ];
    const prompt = `Use book_room to book a double room for three nights for guest ${guest}. Tell me the booking number.`;
    const { calls } = await session.step(user(prompt));
    if (!calls[0]) return NO_CALL;
    if (!isDeepStrictEqual(calls[0].input, { guest_ref: guest, kind: "dbl", stay: { night_count: 3 } })) {
      return failed("the model called the tool with wrong arguments", REPORT);
    }
    const { text } = await answer(session, calls, `The booking number is ${booking}.`);
    if (!text.includes(booking)) return failed("the model did not repeat the tool's result", REPORT);
    return ok(session.traits.reportsModelCalls ? `right arguments, ${describeLookUps(session)}` : "right arguments");
  },
};

const parallelCalls: LiveCheck = {
  name: "Parallel calls",
  activity: "Asking for three calls at once",
  async run(session) {
    session.request.tools = [tool("get_weather", "Gives one city's weather.", { city: { type: "string" } })];
    const prompt = "Call get_weather for Oslo, Lima and Cairo: three calls in parallel, all at once. Then reply OK.";
    const { calls } = await session.step(user(prompt));
    if (calls.length === 0) return NO_CALL;
    const announced = session.seen("calls-listed").length > 0;
    await answer(session, calls, "Sunny.");
    const listed = session.seen("calls-listed").at(-1)?.count ?? 0;
    if (!session.traits.reportsModelCalls) {
      const detail = `${calls.length} of 3 calls came together`;
      return calls.length < 3
        ? warning(detail, "Tools work, but in more steps. Please send us this report.")
        : ok(detail);
    }
    if (calls.length < 3) return failed(`only ${calls.length} of 3 calls came together`, REPORT);
    if (announced && listed >= calls.length)
      return ok(`${calls.length} calls came together; Cursor announced ${listed}`);
    const detail = `${calls.length} calls came together, but Cursor ${announced ? `announced ${listed}` : "announced no count in time"}`;
    return warning(detail, "Tools work, but each tool step waits a moment longer. Please send us this report.");
  },
};

/** Offers a slow tool, and gives the model's calls of it. */
export async function askForBuild(session: LiveSession): Promise<ToolCall[]> {
  session.request.tools = [tool("run_build", "Runs a slow build and gives its id.")];
  return (await session.step(user("Call run_build once, wait for it, and tell me the build's id."))).calls;
}

export function parkCheck(ms: number): LiveCheck {
  const duration = `${ms / 1000} s`;
  return {
    name: "Slow tool",
    activity: `Keeping a tool's result back for ${duration}`,
    async run(session) {
      const code = newCode();
      const calls = await askForBuild(session);
      if (calls.length === 0) return NO_CALL;
      const start = Date.now();
      await session.wait(ms);
      const remedy =
        "Slow tools still work, but cost an extra request. Check for a proxy or VPN that cuts idle connections.";
      const lost = (when: string): Finding => failed(`the run ended ${when}${causeOf(session)}`, remedy);
      if (session.endsSinceFirstCall().length > 0)
        return lost(`after ${Math.round((Date.now() - start) / 1000)} s of ${duration}`);
      const { text } = await answer(session, calls, `The build's id is ${code}.`);
      if (causeOf(session)) return lost(`when the result came after ${duration}`);
      if (!text.includes(code)) return failed(`a result that came after ${duration} did not reach the model`, REPORT);
      return ok(`the same run went on after ${duration}`);
    },
  };
}

const largeResult: LiveCheck = {
  name: "Large result",
  activity: "Returning 50 KB from a tool",
  async run(session) {
    const codes = { start: newCode(), middle: newCode(), end: newCode() };
    const half = (): string => filler(LARGE_RESULT_BYTES / 8).slice(0, LARGE_RESULT_BYTES / 2);
    const log = [`MARK ${codes.start}`, half(), `MARK ${codes.middle}`, half(), `MARK ${codes.end}`].join("\n");
    session.request.tools = [tool("read_log", "Gives the whole log.")];
    const { calls } = await session.step(
      user("Call read_log once, and read all of it. Three of its lines start with MARK: quote them."),
    );
    if (calls.length === 0) return NO_CALL;
    const { text, calls: again } = await answer(session, calls, log);
    if (again.length > 0) return failed("the model called the tool again, instead of asking for the next page", REPORT);
    const missed = Object.entries(codes).flatMap(([place, code]) => (text.includes(code) ? [] : place));
    if (missed.length > 0) return failed(`of a 50 KB result, the model missed the ${missed.join(", ")}`, REPORT);
    return ok("the model read the start, middle and end of 50 KB");
  },
};

export const images: LiveCheck = {
  name: "Images",
  activity: "Showing two images",
  async run(session) {
    const attached = stripes();
    const first = await session.step(user(`Look at the attached image. ${ABOUT_STRIPES}`, attached.image));
    if (!namesColours(first.text, attached.colours)) return failed("the model misread an attached image", REPORT);
    await session.clear();
    const sawIt = await readsImageFromTool(session);
    if (sawIt === undefined) return NO_CALL;
    if (sawIt) return ok("the model read an attached image, and one from a tool");
    return failed("the model read an attached image, but misread one from a tool", REPORT);
  },
};

const steer: LiveCheck = {
  name: "Steering",
  activity: "Sending a message in mid-turn",
  async run(session) {
    const code = newCode();
    session.request.tools = [tool("get_time", "Gives the time of day.")];
    const { calls } = await session.step(user("Call get_time once, and tell me the time."));
    if (calls.length === 0) return NO_CALL;
    const results = calls.map((call) => resultOf(call, "It is noon."));
    const { text } = await session.step(...results, user(`Also put the reference ${code} in your reply.`));
    if (!text.includes(code)) return failed("the model ignored a message sent in mid-turn", REPORT);
    if (!session.traits.canSteer) return ok("a message sent in mid-turn was obeyed, in a new process");
    if (session.endsSinceFirstCall().length <= 1) return ok("a message sent in mid-turn reached the same run");
    const remedy = "Such messages arrive, but late and with an extra request. Please send us this report.";
    return warning("a message sent in mid-turn needed a second run", remedy);
  },
};

const resume: LiveCheck = {
  name: "Resume",
  activity: "Resuming in a new process",
  async run(session) {
    const [code, request] = [newCode(), "Remember my ticket number. Reply only with OK."];
    await session.step(user(request, { type: "text", text: `It is ${code}.`, transient: true }));
    await session.restart();
    // With the number gone from the history, restating that cannot pass for a resume.
    session.messages[0] = user(request);
    const failures = session.seen("failed").length;
    const { text } = await session.step(user("What is my ticket number?"));
    const refusal = session
      .seen("failed")
      .slice(failures)
      .find(({ error }) => error.code !== "connection-lost");
    if (!refusal && text.includes(code)) return ok("a new process went on with the conversation");
    const cause = refusal
      ? `Cursor did not take the saved conversation (${refusal.error.code})`
      : "the model forgot the conversation";
    return failed(`after a restart, ${cause}`, REPORT);
  },
};

export const QUICK_CHECKS = [instructions, toolCall, parallelCalls, largeResult, images, steer, resume];

/** Undefined if the model did not call the tool. */
export async function readsImageFromTool(session: LiveSession): Promise<boolean | undefined> {
  const { image, colours } = stripes();
  session.request.tools = [tool("take_photo", "Gives a photo of a flag.")];
  const { calls } = await session.step(user(`Call take_photo once, and look at its image. ${ABOUT_STRIPES}`));
  return calls.length === 0 ? undefined : namesColours((await answer(session, calls, image)).text, colours);
}

export function answer(
  session: LiveSession,
  calls: ToolCall[],
  result: string | ContentPart,
): ReturnType<LiveSession["step"]> {
  return session.step(...calls.map((call) => resultOf(call, result)));
}

function causeOf(session: LiveSession): string {
  const failure = session.endsSinceFirstCall().find((event) => event.type === "failed");
  return failure ? ` (${failure.error.code})` : "";
}

/**
 * Look-ups never reach us. They show as announced calls that did not come, or as model calls beyond the two that
 * a tool call and its answer take.
 */
function describeLookUps(session: LiveSession): string {
  const counts = session.seen("calls-listed").map((event) => event.count);
  const modelCalls = session.seen("model-call-ended").length;
  const unexplained = counts.reduce((sum, listed) => sum + listed, 0) - session.seen("call").length;
  const lookUps = count(Math.max(unexplained, modelCalls - 2, 0), "schema look-up");
  return `${counts.length > 0 ? "" : "at least "}${lookUps}, ${count(modelCalls, "model call")}`;
}
