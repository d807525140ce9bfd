// The live checks of what Cursor remembers: after a restart, a stop or going back, and when the window is full.
import { randomBytes } from "node:crypto";
import type { Finding } from "../integrations/shared/finding.ts";
import { formatCount } from "../spend/format.ts";
import { failed, ok, PLEASE_REPORT, skipped, warning } from "./findings.ts";
import type { LiveCheck, LiveSession } from "./live-session.ts";
import { filler, newCode, resultOf, tool, user } from "./samples.ts";

const PAGES_PER_WINDOW = 8;
/** A quarter more than the window, as a page's size in tokens is only an estimate. */
const MOST_PAGES = 10;
const REMEDY = 'Set "autoCompaction": true, so that your tool compacts instead, and please file this report as a bug.';
/** How a request that is too large can be refused. After the second, the bridge sends a shortened history to a new agent. */
const REFUSALS = new Set(["context-overflow", "request-rejected"]);

export const resume: LiveCheck = {
  name: "Resume",
  activity: "Resuming in a new process",
  async run(session) {
    const ticket = await tellTicket(session);
    await session.restart();
    return askForTicket(session, {
      ticket,
      when: "after a restart",
      success: "a new process went on with the conversation",
    });
  },
};

export const stoppedRun: LiveCheck = {
  name: "Stopped run",
  activity: "Stopping a run between two tools",
  appliesTo: ({ hasCheckpoints }) => hasCheckpoints,
  async run(session) {
    const [kept, passing] = [newCode(), newCode()];
    session.request.tools = [tool("get_tickets", "Gives my ticket numbers."), tool("wait", "Waits for me.")];
    const prompt = "Call get_tickets once. When you have its result, and not before, call wait once.";
    const [first, ...others] = (await session.step(user(prompt))).calls;
    if (!first || others.length > 0) return failed("the model did not call one tool at a time", PLEASE_REPORT);
    const lasting = `One ticket is ${kept}.`;
    const { calls } = await session.step(
      resultOf(first, lasting, { type: "text", text: `Another is ${passing}.`, transient: true }),
    );
    if (calls.length === 0) return failed("the model did not call the second tool", PLEASE_REPORT);
    await session.restart();

    // The second number is now only in Cursor's checkpoint, so sending the turn again cannot pass for going on from there.
    session.messages[2] = resultOf(first, lasting);
    const results = calls.map((call) => resultOf(call, "I am back."));
    const { text } = await session.step(...results, user("Call no more tools. List every ticket number that you got."));
    if (text.includes(passing)) return ok("a stopped run went on from Cursor's checkpoint");
    if (!text.includes(kept)) return failed("after a stop, the model forgot a tool's result", PLEASE_REPORT);
    const remedy =
      "Nothing is lost, but you pay twice for a turn that you interrupt. Please file this report as a bug.";
    return warning("a stopped run could not go on from Cursor's checkpoint, so its turn was sent again", remedy);
  },
};

export const rewind: LiveCheck = {
  name: "Rewind",
  activity: "Undoing a turn",
  appliesTo: ({ hasCheckpoints }) => hasCheckpoints,
  async run(session) {
    const ticket = await tellTicket(session);
    const undone = await tellAndUndo(session);
    const success = "Cursor forgot the undone turn, and kept the one before it";
    return askForTicket(session, { ticket, undone, when: "after an undo", success });
  },
};

export const fork: LiveCheck = {
  name: "Fork",
  activity: "Forking a conversation",
  appliesTo: ({ hasCheckpoints }) => hasCheckpoints,
  async run(session) {
    const ticket = await tellTicket(session);
    const undone = await tellAndUndo(session);
    session.moveToNewSession();
    const success = "a new agent went on from an earlier turn, and knew nothing of the later one";
    return askForTicket(session, { ticket, undone, when: "after a fork", success });
  },
};

/** The number is then taken out of the history, so that sending the history again cannot pass for Cursor's memory. */
async function tellTicket(session: LiveSession): Promise<string> {
  const ticket = newCode();
  // In a fork, only a long reply of its own proves which conversation this is.
  const request = `Remember my ticket number. Reply only with this receipt: ${randomBytes(40).toString("hex")}`;
  await session.step(user(request, { type: "text", text: `It is ${ticket}.`, transient: true }));
  session.messages[0] = user(request);
  return ticket;
}

async function tellAndUndo(session: LiveSession): Promise<string> {
  const ticket = newCode();
  await session.step(user(`I also have the ticket number ${ticket}. Reply only with OK.`));
  session.messages.splice(-2);
  return ticket;
}

async function askForTicket(
  session: LiveSession,
  { ticket, undone, when, success }: { ticket: string; undone?: string; when: string; success: string },
): Promise<Finding> {
  const failures = session.seen("failed").length;
  const { text } = await session.step(user("List every ticket number that I have told you."));
  const refusal = session
    .seen("failed")
    .slice(failures)
    .find(({ error }) => error.code !== "connection-lost");
  if (refusal) {
    // A bridge stops using checkpoints after a refusal, which would make the next check fail for the wrong reason.
    await session.restart();
    return failed(`${when}, Cursor did not take the saved conversation (${refusal.error.code})`, PLEASE_REPORT);
  }
  if (undone && text.includes(undone))
    return failed(`${when}, the model still knew a turn that was gone`, PLEASE_REPORT);
  return text.includes(ticket) ? ok(success) : failed(`${when}, the model forgot the conversation`, PLEASE_REPORT);
}

/** Each request pays again for the pages before it. */
export function estimateCompactionInput(window: number): number {
  return Math.ceil(((window / PAGES_PER_WINDOW) * MOST_PAGES * (MOST_PAGES + 1)) / 2);
}

/** Hosts' own compaction is off by default, which is only right if Cursor compacts in time. */
export const compaction: LiveCheck = {
  name: "Compaction",
  activity: "Filling the context window",
  async run(session) {
    if (!session.traits.reportsCompaction) return skipped("this backend does not say when Cursor compacts");
    const fullest = (): string => {
      const tokens = Math.max(0, ...session.seen("model-call-ended").map(({ usage }) => usage.input));
      return `${formatCount(tokens)} of ${formatCount(session.window)} tokens`;
    };
    const wasRefused = (): boolean => session.seen("failed").some(({ error }) => REFUSALS.has(error.code));
    for (let page = 1; page <= MOST_PAGES; page++) {
      const words = filler(Math.ceil(session.window / PAGES_PER_WINDOW));
      await session
        .step(user(`Page ${page} of my notes follows. Reply only with OK.\n\n${words}`))
        .catch((error: unknown) => {
          if (!wasRefused()) throw error;
        });
      if (wasRefused()) return failed(`Cursor refused to go on after ${fullest()}, without compacting`, REMEDY);
      if (session.seen("compacted").length > 0) return ok(`Cursor compacted after ${fullest()}`);
    }
    return failed(`Cursor was sent more than the window holds and did not compact; it counted ${fullest()}`, REMEDY);
  },
};
