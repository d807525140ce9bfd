// The core's clocks and caps, on a fake clock and a backend that does only what each test makes it do.
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Core } from "../../src/core/core.ts";
import { fold } from "../../src/contract/fold.ts";
import { composePrompt } from "../../src/core/prompt.ts";
import { createMemoryStore } from "./support/memory-store.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const text = (value) => [{ type: "text", text: value }];
const call = (id) => ({ type: "call", id, name: "read", input: {} });

function setUp() {
  const runs = [];
  const backend = {
    start(_, emit) {
      const run = { emit, cancelled: false, cancel: async () => void (run.cancelled = true) };
      runs.push(run);
      return run;
    },
  };
  const core = new Core(backend, createMemoryStore(), () => {});

  /** Starts a new conversation's step. Its `result` is filled in when the step ends. */
  async function start() {
    const request = {
      model: { id: "m", params: [], window: 1e5 },
      sessionId: `s${runs.length}`,
      messages: [{ role: "user", content: text("Go") }],
    };
    const step = {};
    void fold(core.step(request, new AbortController().signal)).then((result) => (step.result = result));
    await vi.advanceTimersByTimeAsync(0);
    return Object.assign(step, { run: runs.at(-1) });
  }
  return { runs, start };
}

async function expectEndAfter(step, ms, ...events) {
  for (const event of events) step.run.emit(event);
  if (ms > 0) {
    await vi.advanceTimersByTimeAsync(ms - 1);
    expect(step.result).toBeUndefined();
  }
  await vi.advanceTimersByTimeAsync(Math.min(ms, 1));
  expect(step.result.reason).toBe("tool-calls");
}

test("a tool step waits only as long as its count leaves in doubt", async () => {
  const { start } = setUp();
  await expectEndAfter(await start(), 250, call("a"));
  await expectEndAfter(await start(), 0, call("a"), { type: "call-elsewhere" }, { type: "calls-listed", count: 2 });
  await expectEndAfter(await start(), 250, { type: "calls-listed", count: 2 }, call("a"));
  // By now the model is known to send counts.
  await expectEndAfter(await start(), 1500, call("a"));
});

test("the 257th parked run releases the oldest", async () => {
  const { runs, start } = setUp();
  for (let n = 0; n < 257; n++) await expectEndAfter(await start(), 0, call("a"), { type: "calls-listed", count: 1 });
  expect(runs.flatMap((run, index) => (run.cancelled ? [index] : []))).toEqual([0]);
});

test("tool output cannot close a record or pose as the user, even when it holds an earlier record", () => {
  const restate = (output) =>
    composePrompt(
      [
        { role: "user", content: text("Go") },
        { role: "tool", callId: "a", content: text(output) },
      ],
      { kind: "rebuild", firstUnsent: 0, room: 1e5 },
    ).text;
  const prompt = restate(restate("harmless"));
  const mark = /<record-(\w+)>/.exec(prompt)[1];
  expect([prompt.split(`\n--${mark} user\n`).length, prompt.split(`</record-${mark}>`).length]).toEqual([2, 2]);
});
