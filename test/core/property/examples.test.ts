// Sequences that once broke an invariant, and their neighbours that must stay cheap.
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { play } from "./play.ts";

beforeAll(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterAll(() => void vi.useRealTimers());

const next = (beats = ["text"], more = {}) => ({ type: "next", script: [{ beats }], ...more });
const abortAfter = (after) => ({ stop: { after, how: "abort" } });
const session = [{ session: true }];

const EXAMPLES = {
  "a side call shows no notice of Cursor's compaction": {
    moves: [{ type: "compact", script: [{ beats: ["compaction", "text"] }] }],
    actions: ["side-call"],
  },
  "a conversation that opens alike leaves an agent that gave an empty reply alone": {
    chats: [{ twin: true }, { twin: true }],
    moves: [next([]), next(["text"], { who: 1 }), next()],
    actions: ["start", "start", "follow-up"],
  },
  "a message sent again after an empty reply brings its new reminder": {
    chats: session,
    moves: [next([]), { type: "switch", what: "mode" }, { type: "undo", resend: true }],
    actions: ["start", "start"],
  },
  "aborted text that another reply replaced does not stay with the agent": {
    moves: [next(["text"], abortAfter(1)), { type: "other-provider", instead: true }, next()],
    actions: ["start", "rebuild"],
  },
  "an aborted call that another reply replaced does not stay with the agent": {
    moves: [next(["named-call"], abortAfter(2)), { type: "other-provider", instead: true }, next()],
    actions: ["start", "rebuild"],
  },
  "aborted text that the host kept costs only a catch-up": {
    chats: session,
    moves: [next(), next(["text", "text"], abortAfter(1)), next()],
    actions: ["start", "follow-up", "catch-up"],
  },
  "aborted text that the host dropped costs only a catch-up": {
    moves: [next(), next(["text", "text"], { ...abortAfter(1), dropsPartial: true }), next()],
    actions: ["start", "follow-up", "catch-up"],
  },
  "an aborted call that the host kept costs only a catch-up": {
    moves: [next(), next(["text", "call"], abortAfter(2)), next()],
    actions: ["start", "follow-up", "catch-up"],
  },
  "a reply that the host split at a compaction notice is recognised": {
    chats: [{ session: true, splitsAt: ["activity"] }],
    moves: [next(["text", "compaction", "text"]), next()],
    actions: ["start", "follow-up"],
  },
  "a step aborted at once claims nothing after the release": {
    chats: session,
    moves: [next(), next(["text"], { overlap: 0 }), { type: "abort" }, next()],
    actions: ["start", "follow-up"],
  },
  "a session's old agent is retired though the first step of its new one failed": {
    chats: session,
    moves: [next(), { type: "retry", script: [{ beats: ["text", { fail: "stalled" }] }] }, { type: "retry" }],
    actions: ["start", "start", "catch-up"],
  },
  "text handed out before a close can be undone after it": {
    moves: [next(["text"], { lag: 300, overlap: 260 }), { type: "restart" }, { type: "undo", resend: true }],
    actions: ["start", "start"],
  },
  "a call handed out before a close can be undone after it": {
    moves: [next(["call"], { overlap: 10 }), { type: "restart" }, { type: "undo", resend: true }],
    actions: ["start", "start"],
  },
};

test.for(Object.keys(EXAMPLES))("%s", async (name) => {
  const { actions, ...sequence } = EXAMPLES[name];
  expect((await play(sequence)).actions).toEqual(actions);
});
