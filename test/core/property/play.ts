// What each move does to the world.
import { vi } from "vitest";
import { Chat } from "./chat.ts";
import { lineOf } from "./tokens.ts";
import { World } from "./world.ts";

const settle = (world, chat) => world.until(() => !chat.isBusy, "a step");
const heldFor = (chat) => (process, agent) => process === chat.process && agent.session === chat.sessionId;
const onProcess = (world, process) => world.chats.filter((chat) => chat.process === process);

async function send(world, chat, move) {
  chat.send(move);
  if (move.overlap === undefined) await settle(world, chat);
  else if (move.overlap > 0) await world.pass(move.overlap);
}

/** A step under way is left alone: the word may be late, and meant for the turn before. */
async function tell(world, chat, method) {
  if (!chat.sessionId) return;
  const wasBusy = chat.isBusy;
  if (method === "forget") world.oracle.forgotten(chat.sessionId);
  await world.finish(chat.process.core[method](chat.sessionId), method, () => {
    if (wasBusy) return;
    world.oracle.expectIdle(heldFor(chat), `after ${method}`);
    if (method === "forget") world.oracle.expectNoIdleAgents(chat.sessionId);
  });
}

/** These wait for the conversation's step to end. */
const BETWEEN_STEPS = {
  /** The results of the running tools, or else a new message. */
  async next(world, chat, move) {
    const hasResults = chat.pending.length > 0;
    chat.runTools(move);
    if (!hasResults || move.typed) chat.type(move);
    await send(world, chat, move);
  },

  /** Takes a turn back. With `resend`, the user sends its message again. */
  async undo(world, chat, move) {
    const start = chat.turnStart(move.back ?? 0);
    const message = chat.messages[start];
    chat.rewrite(chat.messages.slice(0, start));
    chat.gaveUp = true;
    if (!message || !move.resend) return;
    const words = message.content.filter((part) => !part.transient);
    chat.type({}, words);
    await send(world, chat, move);
  },

  /** Goes to any history that the conversation has had, as a redo or pi's /tree does. */
  jump(_world, chat, { to = 0 }) {
    const { messages } = chat;
    if (chat.branches.length === 0) return;
    chat.rewrite([...chat.branches.at(-1 - (to % chat.branches.length))]);
    chat.branches.push(messages);
    chat.gaveUp = true;
  },

  edit(world, chat, { back = 0 }) {
    const edited = { role: "user", content: [{ type: "text", text: lineOf(world.mint("u")) }] };
    if (chat.messages.length > 0) chat.rewrite(chat.messages.with(chat.turnStart(back), edited));
  },

  /** The copy takes another conversation's place, which is left as it stands. */
  async fork(world, chat, { back = 0, onto = 1 }) {
    const copy = new Chat(world, chat.traits);
    const length = back === 0 ? chat.messages.length : chat.turnStart(back - 1);
    Object.assign(copy, { messages: chat.messages.slice(0, length), gaveUp: chat.gaveUp || back > 0, wasForked: true });
    Object.assign(copy, { prunedIds: new Set(chat.prunedIds), hadEmptyReply: chat.hadEmptyReply });
    const { words, lines, tools, ownReminder, hasVaried, wasTamperedWith } = chat;
    Object.assign(copy, { words, lines, tools, ownReminder, hasVaried, wasTamperedWith });
    chat.wasForked = true;
    world.chats[onto % world.chats.length] = copy;
  },

  switch(_world, chat, { what }) {
    chat.settings[what] = 1 - chat.settings[what];
    chat.hasVaried = true;
    // Other instructions altogether are a reason to rebuild.
    if (what === "agent") chat.wasTamperedWith = true;
    if (what !== "model") return;
    chat.exposeReasoning();
    chat.disturbTurn();
  },

  /** With `instead`, the other provider answers the latest message afresh. */
  "other-provider"(_world, chat, { calls, instead }) {
    if (instead && chat.messages.length > 0) chat.rewrite(chat.messages.slice(0, chat.turnStart(0) + 1));
    else if (chat.pending.length > 0) chat.runTools({});
    else chat.type({});
    chat.replyFromElsewhere(calls);
  },

  change: (_world, chat, { what }) => chat.change(what),
  tamper: (_world, chat, { what, back = 0 }) => chat.tamper(what, back),
  prune: (_world, chat) => chat.prune(),

  async compact(world, chat, move) {
    const step = chat.sideCall("summary", move);
    await world.until(() => step.outcome, "a summary");
    if (step.outcome !== "stop") return;
    const summary = [
      { role: "user", content: [{ type: "text", text: "What did we do so far?" }] },
      { role: "assistant", content: [{ type: "text", text: world.mint("s") }] },
    ];
    chat.rewrite([...summary, ...(move.keep ? chat.messages.slice(chat.turnStart(0)) : [])]);
    // Every summary opens alike.
    chat.wasForked = true;
    if (!move.quietly) await tell(world, chat, "forget");
  },

  "other-process"(_world, chat) {
    chat.slot = 1 - chat.slot;
    chat.disturbTurn();
  },
};

const AT_ANY_TIME = {
  wait: (world) => world.pass(3000),
  title: (_world, chat, move) => void chat.sideCall("aside", move),

  async side(world, chat, move) {
    const step = chat.sideRequest(move);
    await world.until(() => step.outcome, "a side request");
  },

  refuse(world) {
    world.refusesCheckpoints = !world.refusesCheckpoints;
  },

  /** The host did not get the reply, or gave up waiting for it, and asks again. */
  async retry(world, chat, move) {
    if (!chat.lastSent) return;
    if (chat.isBusy) chat.step.abort("disconnected");
    chat.rewrite([...chat.lastSent]);
    await send(world, chat, move);
  },

  /** Esc, while streaming or while tools run. With `answers`, the host records results for those. */
  async abort(world, chat, { answers, quietly }) {
    chat.step?.abort();
    if (answers) chat.runTools({});
    chat.gaveUp = true;
    chat.disturbTurn();
    if (!quietly) await tell(world, chat, "release");
  },

  async release(world, chat) {
    chat.disturbTurn();
    await tell(world, chat, "release");
  },

  async forget(world, chat) {
    chat.disturb();
    await tell(world, chat, "forget");
  },

  async restart(world, chat, { crash }) {
    const { process, slot } = chat;
    for (const each of onProcess(world, process)) each.disturbTurn();
    if (crash) {
      process.crashed = true;
      for (const step of world.reading) if (step.process === process) step.abort("crashed");
      world.cursor.failRuns("closed", (run) => run.process === process);
    }
    await world.stop(process);
    world.processes[slot] = world.startProcess();
  },

  async hour(world) {
    await world.passHour();
    for (const chat of world.chats) chat.disturbTurn();
  },

  "fail-runs": (world, chat, { code }) => world.cursor.failRuns(code, (run) => run.step.chat === chat),
  "kill-engine": (world, chat) => world.cursor.failRuns("engine-stopped", (run) => run.process === chat.process),

  "lose-state"(world) {
    for (const agent of world.cursor.agents.values()) if (!agent.run) agent.loseState();
  },

  disk(world) {
    world.store.isFull = !world.store.isFull;
    world.store.wasFull = true;
    for (const chat of world.chats) chat.disturb();
  },
};

const hasFault = ({ beats, failsUnopened }) => failsUnopened || beats.some((beat) => beat.fail);
const isEveryday = ({ type, stop, script = [] }) =>
  /next|title|side|wait/.test(type) && !stop && !script.some(hasFault);

/** Plays a sequence to its end, and throws the story of it if an invariant breaks. */
export async function play(sequence) {
  vi.clearAllTimers();
  const world = new World(sequence);
  for (const move of sequence.moves) {
    const chat = world.chats[(move.who ?? 0) % world.chats.length];
    if (move.type in BETWEEN_STEPS) await settle(world, chat);
    world.isEventful ||= !isEveryday(move);
    if (move.type !== "next") world.note(`chat ${chat.name}: ${move.type}`);
    await (BETWEEN_STEPS[move.type] ?? AT_ANY_TIME[move.type])(world, chat, move);
    world.check();
  }
  await world.end();
  return world;
}
