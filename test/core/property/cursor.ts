import { BridgeError } from "../../../src/contract/errors.ts";
import { textOfParts, tokensOfParts } from "./tokens.ts";
import { compact, firstMessage } from "./view.ts";

const USAGE = { input: 10, output: 1, cacheRead: 0, cacheWrite: 0, reasoning: 0 };
const PAUSES_MS = { pause: 100, "long-pause": 2000 };
const LONG = "and so on, ".repeat(8);

class SimulatedAgent {
  /** Its latest state: the messages, and the model's last one if the calls in that were still open. */
  messages = [];
  pending;
  hasState = false;
  /** By id: `{ parent, messages, pending }`. */
  checkpoints = new Map();
  /** The checkpoint that its state descends from. */
  head;

  constructor(id) {
    this.id = id;
  }

  loseState() {
    Object.assign(this, { messages: [], pending: undefined, hasState: false, checkpoints: new Map() });
  }

  keepAs(id) {
    this.checkpoints.set(id, { parent: this.head, messages: this.messages, pending: this.pending });
    this.head = id;
  }

  /** Without an id, it goes to the empty state. */
  goTo(source, id) {
    const checkpoint = source.checkpoints.get(id);
    for (let each = id; source.checkpoints.has(each); each = source.checkpoints.get(each).parent) {
      this.checkpoints.set(each, source.checkpoints.get(each));
    }
    this.hasGoneBack = checkpoint !== undefined && (source !== this || id !== this.head || this.hasGoneBack);
    this.hasState = checkpoint !== undefined;
    Object.assign(this, { messages: checkpoint?.messages ?? [], pending: checkpoint?.pending, head: id });
  }

  readSince(id) {
    const before = id === undefined ? [] : this.checkpoints.get(id)?.messages;
    if (!this.hasState || this.isUnreadable || !before) return undefined;
    const hasGrown = before.every((message, index) => this.messages[index] === message);
    const messages = [...this.messages.slice(hasGrown ? before.length : 0), ...(this.pending ? [this.pending] : [])];
    return {
      messages: messages.filter(({ role }) => role !== "rule"),
      wasCompacted: !hasGrown || messages.some(({ isSummary }) => isSummary),
    };
  }
}

/** A `Run` that takes each model call from the script of the step that it is serving. */
class SimulatedRun {
  /** What the model reads, and the message that it is writing. */
  view = [];
  #draft = { role: "assistant", text: "", calls: [], inputs: [] };
  #results = [];
  /** Cursor has compacted the view, and the core has had no chance since to repeat its notes. */
  isFaded = false;
  /** What it has said, in order, and how much of that the host has got. */
  said = [];
  handed = 0;
  steers = [];
  /** The tokens of unanswered calls, by id. */
  open = new Map();
  state = "running";
  #world;
  #listener;
  #timer;
  #wake;
  #over = Promise.withResolvers();

  constructor(world, process, request, agent, listener) {
    Object.assign(this, { process, request, agent });
    this.#world = world;
    this.#listener = listener;
    this.isProbe = !request.agent && !["aside", "summary"].includes(world.currentStep.getStore().request.purpose);
    this.#serve();
    if (this.isProbe) this.step.probe = this;
    world.oracle.runStarted(this);
    world.cursor.live.add(this);
    agent.run = this;
    agent.session = this.step.request.sessionId;
    void this.#play();
  }

  answer(id, result) {
    const previous = this.step;
    this.#serve();
    this.#world.oracle.answered(this, previous, this.open.get(id), result);
    this.open.delete(id);
    if (this.state !== "running") return;
    this.#results.push({ role: "tool", callId: id, text: textOfParts(result.content) });
    this.isFaded = false;
    if (this.open.size === 0) this.#wake?.();
  }

  steer(text) {
    if (this.state !== "running") return;
    this.steers.push(text);
  }

  cancel() {
    if (this.state === "running") {
      this.state = "cancelling";
      clearTimeout(this.#timer);
      if (this.#world.cancelMs) this.#timer = setTimeout(() => this.#end("cancelled"), this.#world.cancelMs);
      else this.#end("cancelled");
    }
    return this.#over.promise;
  }

  fail(code, suspect) {
    if (this.state !== "running") return this.#end("cancelled");
    this.error = new BridgeError(code, undefined, { suspect });
    this.#end("failed", { type: "failed", error: this.error });
  }

  #serve() {
    this.step = this.#world.currentStep.getStore();
    if (!this.isProbe && !this.step.runs.includes(this)) this.step.runs.push(this);
  }

  #end(state, event) {
    clearTimeout(this.#timer);
    this.state = state;
    this.agent.run = undefined;
    this.#world.cursor.live.delete(this);
    this.#world.note(`${this.agent.id} ${state}`, this.error?.code);
    if (event) this.#listener(event);
    this.#over.resolve();
  }

  /** Cursor saves the state when the calls are made and when their results are in, but either may be missing. */
  #save(when) {
    const { keeps = "all" } = this.step.move;
    if (when !== "end" && (keeps === "nothing" || (keeps === "calls" && when === "results"))) return;
    const pending = when === "calls" ? this.#draft : undefined;
    Object.assign(this.agent, { messages: [...this.view], pending, isUnreadable: keeps === "unreadable" });
  }

  #endMessage() {
    this.view.push(this.#draft, ...this.#results.splice(0));
    this.#draft = { role: "assistant", text: "", calls: [], inputs: [] };
  }

  /** Never resolves once the run is over. */
  #sleep(ms) {
    return new Promise((resolve) => {
      this.#timer = setTimeout(resolve, ms);
    }).then(() => this.state === "running" || new Promise(() => {}));
  }

  async #play() {
    const { from, hasHistory, checkpointBefore, checkpointAfter } = this.request.agent ?? {};
    // The backend may fail before it has looked at the agent at all.
    const { failsUnopened } = this.step.script[0] ?? {};
    if (failsUnopened) {
      this.step.script.shift();
      await this.#sleep(1);
      return this.fail(failsUnopened);
    }
    if (checkpointBefore && this.agent.hasState) this.agent.keepAs(checkpointBefore);
    if (from) this.agent.goTo(this.#world.cursor.agent(from.home), from.checkpoint);
    if (hasHistory && !this.agent.hasState) {
      await this.#sleep(1);
      this.foundNoState = true;
      return this.fail("agent-lost");
    }
    if (this.#world.refusesCheckpoints && this.agent.hasGoneBack) {
      await this.#sleep(1);
      this.wasRefused = true;
      this.process.wasRefused = true;
      this.#world.count("refused checkpoint");
      return this.fail("request-rejected", "agent-state");
    }
    this.agent.hasGoneBack = false;
    this.agent.hasState = true;
    const { messages, pending } = this.agent;
    const closed = pending?.calls.map((callId) => ({ role: "tool", callId, text: "Interrupted" })) ?? [];
    const { prompt, rule = this.request } = this.request;
    this.view = [...(messages.length > 0 ? messages : [firstMessage(rule)]), ...(pending ? [pending] : []), ...closed];
    this.view.push({ role: "user", text: prompt.text, inputs: tokensOfParts(prompt.images) });
    do await this.#sleep(1);
    while (await this.#modelCall(this.step.script.shift() ?? { beats: ["text"] }));
    if (this.state !== "running") return;
    this.#save("end");
    if (checkpointAfter) this.agent.keepAs(checkpointAfter);
    this.#end("finished", { type: "finished", untakenSteers: this.steers });
  }

  /** Resolves with whether another follows. */
  async #modelCall({ beats, count, takesSteers }) {
    if (takesSteers) this.view.push(...this.steers.splice(0).map((text) => ({ role: "user", text })));
    this.#world.oracle.generating(this);
    const usable = beats.filter((beat) => this.request.tools.length > 0 || !/call|name|look-up/.test(beat));
    const calls = usable.filter((beat) => /call$/.test(beat)).length;
    const listed = calls + usable.filter((beat) => beat === "look-up").length + Number(count === "too-high");
    if (listed > 0 && count && count !== "last") this.#emit({ type: "calls-listed", count: listed });
    for (const beat of usable) await this.#beat(beat);
    if (listed > 0 && count === "last") this.#emit({ type: "calls-listed", count: listed });
    if (calls > 0 && this.state === "running") this.#save("calls");
    if (this.open.size > 0) await new Promise((resolve) => (this.#wake = resolve));
    this.#endMessage();
    if (calls > 0 && this.state === "running") this.#save("results");
    this.#emit({ type: "model-call-ended", usage: USAGE });
    return this.state === "running" && calls > 0;
  }

  async #beat(beat) {
    if (this.state !== "running") return;
    if (beat.fail) this.fail(beat.fail);
    else if (PAUSES_MS[beat]) await this.#sleep(PAUSES_MS[beat]);
    else if (beat === "text") this.#write(`${this.#say("t")} `);
    else if (beat === "long-text") this.#write(`${this.#say("t")} ${LONG}`);
    else if (beat === "ok") this.#write("OK. ");
    else if (beat === "thinking") this.#emit({ type: "thinking", delta: this.#say("h") });
    else if (beat === "blank") this.#emit({ type: "text", delta: "\n" });
    else if (beat === "compaction") this.#compact();
    else if (beat === "look-up") this.#emit({ type: "call-elsewhere" });
    else await this.#call(beat);
  }

  async #call(beat) {
    const id = this.#world.mint("tool").slice(1, -1);
    const { name } = this.request.tools[this.said.length % (this.request.tools.length - 1)];
    if (beat !== "call") {
      this.#emit({ type: "call-named", id, name });
      await this.#sleep(beat === "slow-named-call" ? 2000 : 1);
    }
    if (beat === "name-only" || this.state !== "running") return;
    const token = this.#say("c");
    this.open.set(id, token);
    this.#draft.calls.push(id);
    this.#draft.inputs.push(token);
    this.#emit({ type: "call", id, name, input: { token } });
  }

  #write(delta) {
    this.#draft.text += delta;
    this.#emit({ type: "text", delta });
  }

  #compact() {
    this.view = compact(this.view);
    this.isFaded = true;
    this.#emit({ type: "compacted" });
  }

  #say(kind) {
    const token = this.#world.mint(kind);
    this.said.push(token);
    this.#world.oracle.said(this, token);
    return token;
  }

  #emit(event) {
    if (this.state === "running") this.#listener(event);
  }
}

export class SimulatedCursor {
  agents = new Map();
  live = new Set();
  #world;

  constructor(world) {
    this.#world = world;
  }

  agent(id) {
    if (!this.agents.has(id)) this.agents.set(id, new SimulatedAgent(id));
    return this.agents.get(id);
  }

  /** The `Backend` of one process. */
  open(process) {
    let closed = false;
    return {
      constraintsOn: () => ({ canRewind: this.#world.canRewind }),
      readStoppedTurn: async ({ id }, checkpoint) => {
        if (this.#world.cancelMs) await new Promise((resolve) => setTimeout(resolve, this.#world.cancelMs));
        return this.#world.canRewind ? this.agent(id).readSince(checkpoint) : undefined;
      },
      keepCheckpoint: async ({ id }, checkpoint) => {
        this.#world.count("kept a stop for a fork");
        if (this.agent(id).hasState) this.agent(id).keepAs(checkpoint);
        return true;
      },
      start: (request, listener) => {
        if (closed || process.crashed) {
          listener({ type: "failed", error: new BridgeError("closed") });
          return { answer() {}, steer() {}, cancel: async () => {} };
        }
        const agent = request.agent ? this.agent(request.agent.id) : new SimulatedAgent("a throw-away agent");
        return new SimulatedRun(this.#world, process, request, agent, listener);
      },
      close: async () => {
        closed = true;
        if (this.#world.cancelMs) await new Promise((resolve) => setTimeout(resolve, this.#world.cancelMs));
        this.failRuns("closed", (run) => run.process === process);
      },
    };
  }

  failRuns(code, matches) {
    for (const run of [...this.live].filter(matches)) run.fail(code);
  }
}
