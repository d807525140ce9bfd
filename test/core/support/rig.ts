// A core on a fake clock, between a host that keeps one history and a backend that does only what a test makes it do.
import { expect, onTestFinished, vi } from "vitest";
import { Core } from "../../../src/core/core.ts";
import { createMemoryStore } from "./memory-store.ts";
import { assistant, model, result, tool } from "./parts.ts";

export const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
/** A backend that keeps checkpoints, as the SDK does. */
export const REWINDING = { constraintsOn: () => ({ canRewind: true }) };

class ScriptedRun {
  /** What the core did to it, in order. */
  told = [];
  isCancelled = false;
  #listener;

  constructor(request, listener) {
    Object.assign(this, request);
    this.#listener = listener;
  }

  emit(...events) {
    for (const event of events) this.#listener(event);
  }

  answer(id, { content, isError }) {
    this.told.push({ id, content, isError });
  }

  steer(text) {
    this.told.push({ steer: text });
  }

  async cancel() {
    this.isCancelled = true;
  }
}

/** A step as the host has read it so far. */
class ReadStep {
  events = [];
  /** The `end` or `failed` event. */
  last;
  controller = new AbortController();

  async read(events) {
    for await (const event of events) {
      if (event.type === "end" || event.type === "failed") this.last = event;
      else this.events.push(event);
    }
  }

  /** The end's reason, or the error's code. */
  get outcome() {
    return this.last?.reason ?? this.last?.error.code;
  }

  get text() {
    return this.events.map((event) => (event.type === "text" ? event.delta : "")).join("");
  }

  get calls() {
    return this.events.filter(({ type }) => type === "tool-call");
  }

  get cards() {
    return this.events.flatMap(({ card }) => card ?? []);
  }

  get results() {
    return this.calls.map(({ id, input }) => result(id, `output of ${input.id}`));
  }
}

export class Rig {
  runs = [];
  logs = [];
  store = createMemoryStore();
  /** The host's history. */
  messages = [];

  /** `request` is the rest of every request, and may be changed between steps. */
  constructor(request = {}, backend = {}) {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    this.request = { model: model(100_000), sessionId: "session", tools: [tool("read")], ...request };
    const start = (runRequest, listener) => {
      this.runs.push(new ScriptedRun(runRequest, listener));
      return this.run;
    };
    const log = (level, message, fields) => this.logs.push({ level, message, ...fields });
    this.core = new Core({ start, close: async () => {}, ...backend }, this.store, log);
  }

  get run() {
    return this.runs.at(-1);
  }

  get actions() {
    const steps = this.logs.filter(({ action }) => action);
    for (const { reason } of steps) expect(reason, "the logged reason").toMatch(/\w/);
    return steps.map(({ action }) => action);
  }

  /** The agent of each run. */
  get agents() {
    return this.runs.map(({ agent }) => agent?.id);
  }

  /** Adds messages to the history, and starts a step. */
  async begin(...messages) {
    this.messages = [...this.messages, ...messages];
    const step = new ReadStep();
    void step.read(this.core.step({ ...this.request, messages: this.messages }, step.controller.signal));
    await pass(0);
    return step;
  }

  /** Has the latest run report these events, then lets every wait and pause run out. */
  async play(...events) {
    this.run.emit(...events);
    await pass(2000);
  }

  /** A whole step, with a list of events for each run that it reads. A reply that did not fail joins the history. */
  async send(messages, ...scripts) {
    const step = await this.begin(...messages);
    for (const script of scripts) {
      expect(step.outcome, "the step ended before its script did").toBeUndefined();
      await this.play(...script);
    }
    expect(step.outcome, "the step did not end").toBeDefined();
    if (step.last.type === "end") this.messages = [...this.messages, assistant(step.text, ...step.calls)];
    return step;
  }
}
