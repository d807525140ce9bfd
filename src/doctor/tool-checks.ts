// The live checks of what a host gives the model: instructions, tools, their results, and images.
import { isDeepStrictEqual } from "node:util";
import type { ContentPart, ToolCall } from "../contract/step.ts";
import type { Finding } from "../integrations/shared/finding.ts";
import { failed, ok, PLEASE_REPORT, warning } from "./findings.ts";
import type { LiveCheck, LiveSession } from "./live-session.ts";
import { filler, namesColours, newCode, resultOf, stripes, tool, user } from "./samples.ts";

/** Cursor hides a result of over 40,000 bytes from the model, so one of this size is read in two pages. */
const LARGE_RESULT_BYTES = 50_000;
/** Some providers refuse an image of more than 2,000 pixels a side. */
const WIDER_THAN_SOME_TAKE = 2100;
const NO_CALL = failed("the model did not call the tool", PLEASE_REPORT);
const ABOUT_STRIPES =
  "Name the colours of its four stripes from left to right, in one plain word each, and nothing else.";

const instructions: LiveCheck = {
  name: "Instructions",
  activity: "Giving instructions",
  async run(session) {
    const code = newCode();
    session.request.instructions = `End every reply with the reference ${code}.`;
    const { text } = await session.step(user("Greet me in one short sentence."));
    return text.includes(code) ? ok("obeyed") : failed("the model did not obey the tool's instructions", PLEASE_REPORT);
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
      return failed("the model called the tool with wrong arguments", PLEASE_REPORT);
    }
    const { text } = await answer(session, calls, `The booking number is ${booking}.`);
    if (!text.includes(booking)) return failed("the model did not repeat the tool's result", PLEASE_REPORT);
    return ok(session.traits.reportsModelCalls ? `right arguments, ${session.describeLookUps(2)}` : "right arguments");
  },
};

const description: LiveCheck = {
  name: "Description",
  activity: "Describing a tool",
  async run(session) {
    const code = newCode();
    // Hosts list their skills and subagents in tools' descriptions, and nowhere else.
    session.request.tools = [
      tool("open_door", `Opens the door. Its password is ${code}.`, { password: { type: "string" } }),
    ];
    const { calls } = await session.step(user("Call open_door once, with the password that its description gives."));
    if (!calls[0]) return NO_CALL;
    if (isDeepStrictEqual(calls[0].input, { password: code })) return ok("the model read a tool's description");
    return failed("the model did not know what a tool's description says", PLEASE_REPORT);
  },
};

/** Cursor reads an agent's rule and tools only in its first turn, so later ones reach the model as a note. */
const changes: LiveCheck = {
  name: "Changes",
  activity: "Changing the instructions and tools",
  async run(session) {
    const [reference, password] = [newCode(), newCode()];
    // Were most of the instructions replaced, the bridge would start a new agent instead of sending a note.
    const standing = `Be brief. These words mean nothing:\n${filler(200)}`;
    const clock = tool("get_time", "Gives the time of day.");
    session.request = { instructions: standing, tools: [clock] };
    const first = await session.step(user("Reply only with OK."));
    if (first.calls.length > 0) await answer(session, first.calls, "It is noon.");

    const safe = tool("open_safe", `Opens the safe. Its password is ${password}.`, { password: { type: "string" } });
    session.request = {
      instructions: `${standing}\nEnd every reply with the reference ${reference}.`,
      tools: [clock, safe],
    };
    const { calls } = await session.step(
      user("Call open_safe once, as its description says. Then reply in a sentence."),
    );
    if (!calls.some(({ name, input }) => name === safe.name && isDeepStrictEqual(input, { password })))
      return failed("the model could not use a tool that came in the second turn", PLEASE_REPORT);
    const { text } = await answer(session, calls, "The safe is open.");
    if (text.includes(reference)) return ok("the model took up new instructions and a new tool in the second turn");
    return failed("the model did not obey instructions that came in the second turn", PLEASE_REPORT);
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
        ? warning(detail, "Tools work, but in more steps. Please file this report as a bug.")
        : ok(detail);
    }
    if (calls.length < 3) return failed(`only ${calls.length} of 3 calls came together`, PLEASE_REPORT);
    if (announced && listed >= calls.length)
      return ok(`${calls.length} calls came together; Cursor announced ${listed}`);
    const detail = `${calls.length} calls came together, but Cursor ${announced ? `announced ${listed}` : "announced no count in time"}`;
    return warning(detail, "Tools work, but each tool step waits a moment longer. Please file this report as a bug.");
  },
};

export function slowTool(ms: number): LiveCheck {
  return {
    name: "Slow tool",
    activity: `Keeping a tool's result back for ${ms / 1000} s`,
    async run(session) {
      session.request.tools = [tool("run_build", "Runs a slow build and gives its id.")];
      const { calls } = await session.step(user("Call run_build once, wait for it, and tell me the build's id."));
      if (calls.length === 0) return NO_CALL;
      const start = Date.now();
      await session.wait(ms);
      const waited = `${Math.round((Date.now() - start) / 1000)} s`;
      // A backend that cannot keep a run parked for so long ends it on purpose, and a second run takes the result.
      const mustStayParked = session.traits.waitsForSlowTools;
      const remedy =
        "Slow tools still work, but cost an extra request. Check for a proxy or VPN that cuts idle connections.";
      const lost = (when: string): Finding => failed(`the run ended ${when}${causeOf(session)}`, remedy);
      if (mustStayParked && session.endsSinceFirstCall().length > 0) return lost(`after ${waited} of ${ms / 1000} s`);

      const code = newCode();
      const reply = await answer(session, calls, `The build's id is ${code}.`);
      if (mustStayParked && causeOf(session)) return lost(`when the result came after ${waited}`);
      if (reply.calls.length > 0)
        return failed(`after ${waited}, the model called the tool a second time`, PLEASE_REPORT);
      if (!reply.text.includes(code))
        return failed(`a result that came after ${waited} did not reach the model`, PLEASE_REPORT);
      return ok(
        `${mustStayParked ? "the same run went on" : "the tool ran once, and its result arrived"} after ${waited}`,
      );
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
    if (again.length > 0)
      return failed("the model called the tool again, instead of asking for the next page", PLEASE_REPORT);
    const missed = Object.entries(codes).flatMap(([place, code]) => (text.includes(code) ? [] : place));
    if (missed.length > 0) return failed(`of a 50 KB result, the model missed the ${missed.join(", ")}`, PLEASE_REPORT);
    return ok("the model read the start, middle and end of 50 KB");
  },
};

const images: LiveCheck = {
  name: "Images",
  activity: "Showing two images",
  async run(session) {
    const attached = stripes();
    const first = await session.step(user(`Look at the attached image. ${ABOUT_STRIPES}`, attached.image));
    if (!namesColours(first.text, attached.colours))
      return failed("the model misread an attached image", PLEASE_REPORT);
    await session.clear();
    const sawIt = await readsImageFromTool(session);
    if (sawIt === undefined) return NO_CALL;
    if (sawIt) return ok("the model read an attached image, and one from a tool");
    return failed("the model read an attached image, but misread one from a tool", PLEASE_REPORT);
  },
};

const largeImage: LiveCheck = {
  name: "Large image",
  activity: "Showing a very wide image",
  async run(session) {
    await session.step(user("Reply only with OK.", stripes(WIDER_THAN_SOME_TAKE).image));
    if (session.seen("failed").every(({ error }) => error.suspect !== "image")) return ok("Cursor took it");
    return ok("Cursor refused it, and the conversation went on without it");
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
    if (!text.includes(code)) return failed("the model ignored a message sent in mid-turn", PLEASE_REPORT);
    if (!session.traits.canSteer) return ok("a message sent in mid-turn was obeyed, in a new process");
    if (session.endsSinceFirstCall().length <= 1) return ok("a message sent in mid-turn reached the same run");
    const remedy = "Such messages arrive, but late and with an extra request. Please file this report as a bug.";
    return warning("a message sent in mid-turn needed a second run", remedy);
  },
};

export const TOOL_CHECKS = [
  instructions,
  toolCall,
  description,
  changes,
  parallelCalls,
  largeResult,
  images,
  largeImage,
  steer,
];

/** Undefined if the model did not call the tool. */
async function readsImageFromTool(session: LiveSession): Promise<boolean | undefined> {
  const { image, colours } = stripes();
  session.request.tools = [tool("take_photo", "Gives a photo of a flag.")];
  const { calls } = await session.step(user(`Call take_photo once, and look at its image. ${ABOUT_STRIPES}`));
  return calls.length === 0 ? undefined : namesColours((await answer(session, calls, image)).text, colours);
}

function answer(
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
