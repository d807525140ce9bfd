import { AsyncLocalStorage } from "node:async_hooks";
import { vi } from "vitest";
import { Core } from "../../../src/core/core.ts";
import { Chat } from "./chat.ts";
import { SimulatedCursor } from "./cursor.ts";
import { Oracle } from "./oracle.ts";
import { SimulatedStore } from "./store.ts";
import { createMint } from "./tokens.ts";

const HOUR_MS = 60 * 60 * 1000;
/** Longer than any script takes. */
const STUCK_AFTER_MS = 100_000;
const currentStep = new AsyncLocalStorage();

/** Two processes on one store, the Cursor behind them, and a host's conversations. Needs fake timers. */
export class World {
  /** Tells Cursor's side which step a call comes from, without the core's help. */
  currentStep = currentStep;
  mint = createMint();
  oracle = new Oracle(this);
  store = new SimulatedStore(this);
  cursor = new SimulatedCursor(this);
  reading = new Set();
  /** The action of each "step" log line. */
  actions = [];
  counts = new Map();
  /** Set by the first move that is not everyday use. */
  isEventful = false;
  refusesCheckpoints = false;
  #trace = [];

  constructor({ chats = [{}], cancelMs = 0, cannotRewind = false }) {
    this.canRewind = !cannotRewind;
    this.cancelMs = cancelMs;
    this.processes = [this.startProcess(), this.startProcess()];
    this.chats = chats.map((traits) => new Chat(this, traits));
  }

  startProcess() {
    const process = {};
    process.core = new Core(this.cursor.open(process), this.store.open(process), (_level, message, fields) => {
      if (message !== "step" || process.crashed) return;
      this.actions.push(fields.action);
      this.count(fields.action);
      this.note(fields.action, "as", fields.reason);
    });
    return process;
  }

  count(what) {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
  }

  note(...words) {
    this.#trace.push(words);
  }

  /**
   * Without a session id, a conversation that was forked or cut back may rightly take its twin's agent. So may one that the
   * host adds to, since its history can then read just like a follow-up to its twin's empty reply.
   */
  mayBeMistaken(chat) {
    const hasPlugin = this.chats.some(({ traits, hasVaried }) => traits.twin && (traits.adds || hasVaried));
    return !chat.sessionId && (this.isEventful || hasPlugin) && (chat.traits.twin || chat.wasForked);
  }

  async pass(ms) {
    await vi.advanceTimersByTimeAsync(ms);
  }

  /** Lets time pass in growing strides, so that what comes next still meets whatever is left going. */
  async until(isDone, what) {
    for (let waited = 0, stride = 2; !isDone(); waited += stride, stride *= 3) {
      if (waited > STUCK_AFTER_MS) {
        this.oracle.expect(false, `${what} never ends`);
        this.check();
      }
      await this.pass(stride);
    }
  }

  /** Runs `then` in the very tick in which the promise resolves. */
  async finish(promise, what, then) {
    let isDone = false;
    void promise.then(() => {
      then?.();
      isDone = true;
    });
    await this.until(() => isDone, what);
  }

  async stop(process) {
    process.closing = true;
    await this.finish(process.core.close(), "closing");
    await this.until(() => ![...this.reading].some((step) => step.process === process), "a step of a closed core");
    this.oracle.expectIdle((holder) => holder === process, "after close");
  }

  async passHour() {
    await this.until(() => this.reading.size === 0, "a step");
    await this.pass(HOUR_MS + 1000);
    this.oracle.expectIdle(() => true, "after an hour");
  }

  async end() {
    for (const process of this.processes) await this.stop(process);
    await this.pass(0);
    this.oracle.expect(vi.getTimerCount() === 0, "a timer outlived its core");
    this.check();
  }

  check() {
    const [violation] = this.oracle.violations;
    if (!violation) return;
    const story = this.#trace.map((words) => `  ${words.filter(Boolean).join(" ")}`);
    throw new Error([violation, ...story].join("\n"));
  }
}
