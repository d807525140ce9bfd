import { BridgeError } from "../../../src/contract/errors.ts";
import { tokensIn, tokensOfParts, tokensOfPrompt } from "./tokens.ts";

const USAGE = { input: 10, output: 1, cacheRead: 0, cacheWrite: 0, reasoning: 0 };
const PAUSES_MS = { pause: 100, "long-pause": 2000 };

/**
 * Nothing tells the core whether Cursor kept a run that was cancelled or failed. So an agent holds both outcomes at
 * once, and each invariant is checked against the one that is worse for it.
 */
class SimulatedAgent {
  /** The tokens of its finished runs. */
  certain = new Set();
  /** The tokens of all its runs. */
  possible = new Set();
  hasState = false;
  /** By id: `{ parent, certain, possible }`. */
  checkpoints = new Map();
  /** The checkpoint that its state descends from. */
  head;

  constructor(id) {
    this.id = id;
  }

  loseState() {
    this.certain.clear();
    this.possible.clear();
    this.hasState = false;
    this.checkpoints = new Map();
  }

  keepAs(id) {
    this.checkpoints.set(id, { parent: this.head, certain: new Set(this.certain), possible: new Set(this.possible) });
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
    this.certain = new Set(checkpoint?.certain);
    this.possible = new Set(checkpoint?.possible);
    this.head = id;
  }
}

/** A `Run` that takes each model call from the script of the step that it is serving. */
class SimulatedRun {
  /** What this run was told and has said. */
  tokens = new Set();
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
    this.isProbe = !request.agent && world.currentStep.getStore().request.purpose === undefined;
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
    this.#learn(tokensOfParts(result.content));
    if (this.open.size === 0) this.#wake?.();
  }

  steer(text) {
    if (this.state !== "running") return;
    this.steers.push(text);
    for (const token of tokensIn(text)) this.agent.possible.add(token);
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

  #learn(tokens) {
    for (const token of tokens) {
      this.tokens.add(token);
      this.agent.possible.add(token);
    }
  }

  /** Never resolves once the run is over. */
  #sleep(ms) {
    return new Promise((resolve) => {
      this.#timer = setTimeout(resolve, ms);
    }).then(() => this.state === "running" || new Promise(() => {}));
  }

  async #play() {
    const { from, hasHistory, checkpointAfter } = this.request.agent ?? {};
    // The backend may fail before it has looked at the agent at all.
    const { failsUnopened } = this.step.script[0] ?? {};
    if (failsUnopened) {
      this.step.script.shift();
      await this.#sleep(1);
      return this.fail(failsUnopened);
    }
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
    this.#learn(tokensOfPrompt(this.request.prompt));
    do await this.#sleep(1);
    while (await this.#modelCall(this.step.script.shift() ?? { beats: ["text"] }));
    if (this.state !== "running") return;
    for (const token of this.tokens) this.agent.certain.add(token);
    if (checkpointAfter) this.agent.keepAs(checkpointAfter);
    this.#end("finished", { type: "finished", untakenSteers: this.steers });
  }

  /** Resolves with whether another follows. */
  async #modelCall({ beats, count, takesSteers }) {
    if (takesSteers) this.#learn(this.steers.splice(0).flatMap(tokensIn));
    this.#world.oracle.generating(this);
    const usable = beats.filter((beat) => this.request.tools.length > 0 || !/call|name|look-up/.test(beat));
    const calls = usable.filter((beat) => /call$/.test(beat)).length;
    const listed = calls + usable.filter((beat) => beat === "look-up").length + Number(count === "too-high");
    if (listed > 0 && count && count !== "last") this.#emit({ type: "calls-listed", count: listed });
    for (const beat of usable) await this.#beat(beat);
    if (listed > 0 && count === "last") this.#emit({ type: "calls-listed", count: listed });
    if (this.open.size > 0) await new Promise((resolve) => (this.#wake = resolve));
    this.#emit({ type: "model-call-ended", usage: USAGE });
    return this.state === "running" && calls > 0;
  }

  async #beat(beat) {
    if (this.state !== "running") return;
    if (beat.fail) this.fail(beat.fail);
    else if (PAUSES_MS[beat]) await this.#sleep(PAUSES_MS[beat]);
    else if (beat === "text") this.#emit({ type: "text", delta: `${this.#say("t")} ` });
    else if (beat === "thinking") this.#emit({ type: "thinking", delta: this.#say("h") });
    else if (beat === "blank") this.#emit({ type: "text", delta: "\n" });
    else if (beat === "compaction") this.#emit({ type: "compacted" });
    else if (beat === "look-up") this.#emit({ type: "call-elsewhere" });
    else await this.#call(beat);
  }

  async #call(beat) {
    // Cursor's ids are unique only within a run.
    const id = `tool-${this.said.length}${beat === "name-only" ? "-never" : ""}`;
    const { name } = this.request.tools[this.said.length % (this.request.tools.length - 1)];
    if (beat !== "call") {
      this.#emit({ type: "call-named", id, name });
      await this.#sleep(beat === "slow-named-call" ? 2000 : 1);
    }
    if (beat === "name-only" || this.state !== "running") return;
    const token = this.#say("c");
    this.open.set(id, token);
    this.#emit({ type: "call", id, name, input: { token } });
  }

  #say(kind) {
    const token = this.#world.mint(kind);
    this.#learn([token]);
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
