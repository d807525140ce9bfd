// What a sequence is made of. Every field but `type` may be left out, which keeps shrunk cases short.
import * as fc from "fast-check";

const FAULTS = [
  "connection-lost",
  "key-rejected",
  "service-failed",
  "engine-stopped",
  "agent-lost",
  "request-rejected",
  "stalled",
  "rate-limited",
  "quota-spent",
  "context-overflow",
  "not-signed-in",
  "access-denied",
  "unknown-model",
  "native-tool",
  "state-unwritable",
];

/** Picks by weight, and shrinks toward the first. */
const weighted = (...choices) =>
  fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const oneIn = (odds, arbitrary = fc.constant(true)) => weighted([odds - 1, fc.constant(undefined)], [1, arbitrary]);
const withoutBlanks = (value) => Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined));
const record = (fields) => fc.record(fields).map(withoutBlanks);
const list = (item, maxLength, minLength = 0) => fc.array(item, { minLength, maxLength, size: "max" });
const move = (type, fields = {}) => record({ type: fc.constant(type), who: fc.nat(2), ...fields });

const fault = weighted([2, fc.constantFrom(...FAULTS.slice(0, 5))], [1, fc.constantFrom(...FAULTS)]);

/** One model call: what Cursor does, in order. See `SimulatedRun` for each beat. */
function modelCall(faulty) {
  const beat = weighted(
    [4, fc.constant("text")],
    [3, fc.constantFrom("ok", "ok", "long-text")],
    [5, fc.constantFrom("call", "named-call", "slow-named-call")],
    [2, fc.constant("thinking")],
    [4, fc.constantFrom("pause", "long-pause", "look-up", "name-only", "compaction", "blank")],
    [faulty ? 2 : 0, record({ fail: fault })],
  );
  return record({
    beats: weighted([4, list(beat, 5)], [1, fc.constant(["ok"])]),
    count: oneIn(2, fc.constantFrom("first", "last", "too-high")),
    takesSteers: oneIn(2),
    ...(faulty && { failsUnopened: oneIn(20, fault) }),
  });
}

function stepFields(faulty) {
  const stop = record({ after: fc.nat(4), how: fc.constantFrom("abort", "abort-and-leave", "break") });
  return {
    script: list(modelCall(faulty), 3),
    /** Which of a run's states Cursor keeps before its end: by default all, and each in a form that we can read. */
    keeps: oneIn(2, fc.constantFrom("calls", "nothing", "unreadable")),
    /** The reader's delay after each event. */
    lag: oneIn(6, fc.constantFrom(1, 300)),
    /** The next move comes after this many milliseconds, whether or not the step has ended. */
    overlap: oneIn(4, fc.constantFrom(0, 1, 3, 10, 120, 260)),
    ...(faulty && { stop: oneIn(7, stop), dropsPartial: oneIn(4) }),
  };
}

function moves(faulty) {
  const step = stepFields(faulty);
  const everyday = [
    [24, move("next", { ...step, typed: oneIn(4), image: oneIn(8), limit: oneIn(12), order: oneIn(2, fc.nat(5)) })],
    [1, move("title", step)],
    [2, move("side", step)],
    [1, move("wait")],
  ];
  const disruptive = [
    [4, move("retry", step)],
    [4, move("undo", { ...step, back: fc.nat(2), resend: oneIn(2) })],
    [3, move("jump", { to: fc.nat(9) })],
    [1, move("refuse")],
    [1, move("edit", { back: fc.nat(3) })],
    [3, move("fork", { back: fc.nat(3), onto: fc.nat(2) })],
    [2, move("switch", { what: fc.constantFrom("model", "agent", "mode") })],
    [2, move("other-provider", { calls: oneIn(2), instead: oneIn(3) })],
    [1, move("prune")],
    [3, move("change", { what: fc.constantFrom("add-line", "drop-line", "add-tool", "drop-tool", "describe") })],
    [3, move("tamper", { what: fc.constantFrom("call", "result", "line", "correction", "reminder"), back: fc.nat(2) })],
    [3, move("abort", { answers: oneIn(2), quietly: oneIn(3) })],
    [1, move("release")],
    [1, move("forget")],
    [1, move("compact", { ...step, keep: fc.nat(1), quietly: oneIn(2) })],
    [2, move("restart", { crash: oneIn(2) })],
    [1, move("other-process")],
    [1, move("hour")],
    [1, move("fail-runs", { code: fault })],
    [1, move("kill-engine")],
    [1, move("lose-state")],
    [1, move("disk")],
  ];
  return list(weighted(...everyday, ...(faulty ? disruptive : [])), 30, 1);
}

const chat = record({
  session: oneIn(2),
  /** Opens with the same two messages as every other twin. */
  twin: oneIn(2),
  /** All that tells it from its twins. */
  differsIn: oneIn(2, fc.constantFrom("reminder", "instructions", "tools")),
  isCodingTool: oneIn(2),
  /** Where the host starts a new text part: nowhere, or after these events. */
  splitsAt: oneIn(2, fc.constantFrom(["thinking"], ["thinking", "activity", "tool-start"])),
  /** Records a call that was announced and never made as a failed one. */
  keepsAbandoned: oneIn(2),
  /** Without a session id, names its session as an HTTP client does. */
  labelled: oneIn(2, fc.constantFrom("alone", "with a thread", "like every other")),
  /** What a plugin adds: a part to the newest message, a closing message to each request, or text after each reply. */
  adds: oneIn(2, fc.constantFrom("part", "note", "footer")),
});

const sequenceOf = (faulty) =>
  record({ chats: list(chat, 3, 2), moves: moves(faulty), cancelMs: oneIn(2, fc.nat(20)), cannotRewind: oneIn(5) });

export const sequences = weighted([1, sequenceOf(false)], [7, sequenceOf(true)]);
