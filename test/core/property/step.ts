import { lastingTokens, tokensOfParts } from "./tokens.ts";

/** One request, and the host's reading of the reply. */
export class Step {
  events = [];
  /** The runs that it started or gave results to. */
  runs = [];
  /** How it ended for the host: an end's reason, `failed`, `aborted`, `disconnected` or `crashed`. */
  outcome;
  controller = new AbortController();
  #world;
  #onOver;

  constructor(world, chat, request, move, onOver) {
    Object.assign(this, { chat, request, move, process: chat.process, script: [...(move.script ?? [])] });
    this.#world = world;
    this.#onOver = onOver;
    const { messages } = request;
    this.tokens = lastingTokens(messages);
    this.reminders = messages.flatMap(({ content }) => tokensOfParts(content.filter((part) => part.transient)));
  }

  start() {
    const world = this.#world;
    world.note(`chat ${this.chat.name} sends`, this.request.purpose, ...this.tokens, ...this.reminders);
    world.reading.add(this);
    void world.currentStep
      .run(this, () => this.#read())
      .catch((error) => world.oracle.expect(false, `a step threw ${error.stack}`))
      .finally(() => world.reading.delete(this));
  }

  /** The host goes on at once, and ignores whatever else the step yields. */
  abort(outcome = "aborted") {
    this.#conclude(outcome);
    this.controller.abort();
  }

  async #read() {
    const { oracle } = this.#world;
    const { stop, lag } = this.move;
    const all = [];
    const stopsHere = () => !this.outcome && all.length === stop?.after;
    if (stopsHere() && stop.how !== "break") this.abort();
    const events = this.process.core.step(this.request, this.controller.signal);
    for (let next = await events.next(); !next.done; next = await events.next()) {
      const event = next.value;
      if (!this.process.crashed) oracle.received(this, event, all);
      all.push(event);
      if (!this.outcome) this.events.push(event);
      if (event.type === "end" || event.type === "failed") this.#conclude(event.reason ?? "failed");
      else if (stopsHere() && stop.how === "break") {
        await events.return();
        return this.#conclude("disconnected");
      } else if (stopsHere()) {
        this.abort();
        if (stop.how === "abort-and-leave") return;
      } else if (lag) await new Promise((resolve) => setTimeout(resolve, lag));
    }
    oracle.closed(this, all);
    // OpenCode fires the signal after good steps too.
    this.controller.abort();
  }

  #conclude(outcome) {
    if (this.outcome) return;
    this.outcome = outcome;
    this.#world.note(`chat ${this.chat.name} gets`, ...this.events.map(describe), `(${outcome})`);
    this.#onOver?.(this);
  }
}

const describe = (event) => event.delta?.trim() ?? event.input?.token ?? event.error?.code ?? event.type;
