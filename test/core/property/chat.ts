import { Step } from "./step.ts";
import { isForeignId, lastingTokens, tokensOfParts } from "./tokens.ts";

const MODELS = ["first", "second"].map((id) => ({ id, params: [], window: 200_000 }));
const AGENTS = [
  { instructions: "Build.", tools: ["read", "write"].map((name) => ({ name, inputSchema: {} })) },
  { instructions: "Explore.", tools: ["read"].map((name) => ({ name, inputSchema: {} })) },
];

const text = (value, transient) => ({ type: "text", text: value, transient });
const user = (...content) => ({ role: "user", content });
const callsOf = (message) => message.content.filter((part) => part.type === "tool-call");
const pruned = (message) => ({
  ...message,
  content: [text("[Old tool result content cleared]")],
  pruned: message.pruned ?? tokensOfParts(message.content),
});

/** One conversation as a host keeps it. Messages are replaced, never changed, since requests share them. */
export class Chat {
  messages = [];
  settings = { model: 0, agent: 0, mode: 0 };
  /** The latest step, unless something has happened since that entitles the core to do more than the least. */
  undisturbed;
  /** The history at the end of each turn, and before each jump. */
  branches = [];
  /** Pruning lasts, whichever branch the conversation goes to. */
  prunedIds = new Set();
  #world;

  constructor(world, traits) {
    this.#world = world;
    this.traits = traits;
    this.name = world.mint("chat").slice(5, -1);
    this.sessionId = traits.session ? `session-${this.name}` : undefined;
    this.slot = 0;
  }

  get process() {
    return this.#world.processes[this.slot];
  }

  get isBusy() {
    return this.step !== undefined && !this.step.outcome;
  }

  /** The calls that the host is running. */
  get pending() {
    const last = this.messages.at(-1);
    return last?.role === "assistant" && !this.gaveUp ? callsOf(last).filter(({ input }) => input.token) : [];
  }

  /** What a host drops or blanks is forgiven only before a reply, and an empty reply leaves no trace. */
  get mayPayForRewriting() {
    return this.hadEmptyReply && (["part", "note"].includes(this.traits.adds) || this.prunedIds.size > 0);
  }

  disturb() {
    this.undisturbed = undefined;
  }

  /** For what ends a parked run and does nothing to a conversation at rest. */
  disturbTurn() {
    if (this.undisturbed?.outcome !== "stop") this.disturb();
  }

  type({ image }, content) {
    const { mint } = this.#world;
    const opening = this.traits.twin && this.messages.length === 0;
    const parts = content ?? [text(opening ? "<u0>" : mint("u"))];
    const attached = image && !opening && !content ? [{ type: "image", mediaType: "image/png", data: mint("i") }] : [];
    const reminder = this.settings.mode ? [text(mint("m"), true)] : [];
    this.messages = this.messages.map((message) =>
      message.role === "user" ? user(...message.content.filter((part) => !part.transient)) : message,
    );
    this.messages.push({ ...user(...parts, ...attached, ...reminder), extra: mint("n") });
  }

  runTools({ order = 0, image }) {
    const { mint } = this.#world;
    const results = this.pending.map(({ id, input }, index) => {
      // With a session id a result counts by its id alone, so there a call always gives the same result.
      const token = this.sessionId ? input.token.replace("c", "rc") : mint("r");
      const part = image && index === 0 ? { type: "image", mediaType: "image/png", data: token } : text(token);
      return { role: "tool", callId: id, content: [part], isError: order === 5 };
    });
    if (order % 2) results.reverse();
    this.messages.push(...results.splice(order % 3), ...results, ...(this.abandoned ?? []));
    this.abandoned = undefined;
  }

  /** The index of a user message, counting back from the latest. */
  turnStart(back) {
    const starts = this.messages.flatMap(({ role }, index) => (role === "user" ? [index] : []));
    return starts.at(-1 - (back % starts.length)) ?? 0;
  }

  rewrite(messages) {
    this.messages = messages.map((message) => (this.prunedIds.has(message.callId) ? pruned(message) : message));
    this.abandoned = undefined;
    this.disturb();
  }

  prune() {
    const lastReply = this.messages.findLastIndex(({ role }) => role === "assistant");
    const ids = this.messages.slice(0, Math.max(0, lastReply)).flatMap(({ callId }) => callId ?? []);
    for (const id of ids) this.prunedIds.add(id);
    this.messages = this.messages.map((message) => (this.prunedIds.has(message.callId) ? pruned(message) : message));
    if (!this.sessionId && ids.some(isForeignId)) this.disturb();
  }

  /** After a model switch, OpenCode shows the old model's reasoning as text. */
  exposeReasoning() {
    const expose = (message) => ({ ...message, content: [text("Earlier reasoning."), ...message.content] });
    const says = (message) => message.role === "assistant" && lastingTokens([message]).length > 0;
    if (this.sessionId) this.messages = this.messages.map((message) => (says(message) ? expose(message) : message));
  }

  replyFromElsewhere(withCall) {
    const { mint } = this.#world;
    const token = mint("c");
    const call = { type: "tool-call", id: token.slice(1, -1), name: "read", input: { token } };
    this.gaveUp = false;
    this.rewrite([...this.messages, { role: "assistant", content: [text(mint("t")), ...(withCall ? [call] : [])] }]);
  }

  send(move) {
    const world = this.#world;
    // OpenCode closes the history with an order, for one request, when an agent reaches its limit of steps.
    const messages = [...this.#withPlugin(), ...(move.limit ? [user(text(world.mint("m"), true))] : [])];
    const step = new Step(world, this, this.#request(messages), move, () => this.#record(step));
    step.previous = this.undisturbed;
    this.lastSent = [...this.messages];
    this.gaveUp = false;
    this.step = step;
    this.undisturbed = world.store.isFull ? undefined : step;
    step.start();
  }

  sideCall(purpose, move) {
    const messages = [user(text(this.#world.mint("q"))), user(text(lastingTokens(this.messages).join(" ")))];
    const step = new Step(this.#world, this, { ...this.#request(messages), purpose }, move);
    step.start();
    return step;
  }

  /** A question beside the conversation. Like Claude Code, it makes up results for the calls that are still running. */
  sideRequest(move) {
    const { mint } = this.#world;
    const madeUp = this.pending.map(({ id }) => ({ role: "tool", callId: id, content: [text(mint("r"))] }));
    const messages = [...this.messages, ...madeUp, user(text(mint("q")))];
    const step = new Step(this.#world, this, { ...this.#request(messages), kind: "side" }, move);
    step.start();
    return step;
  }

  #withPlugin() {
    const { messages, traits } = this;
    if (traits.adds === "note") return [...messages, user(text(this.#world.mint("n")))];
    const newest = messages.findLast(({ role }) => role === "user");
    if (traits.adds !== "part" || !newest?.extra) return messages;
    return messages.map((message) => (message === newest ? user(...message.content, text(message.extra)) : message));
  }

  #request(messages) {
    const { model, agent } = this.settings;
    const sessionLabel = this.traits.labelled && !this.sessionId ? this.name : undefined;
    return {
      messages,
      sessionId: this.sessionId,
      sessionLabel,
      workspace: "/project",
      model: MODELS[model],
      ...AGENTS[agent],
    };
  }

  #record(step) {
    const { events, outcome, move } = step;
    const isWhole = outcome === "stop" || outcome === "tool-calls";
    if (!isWhole) this.disturb();
    if (outcome === "disconnected" || (!isWhole && move.dropsPartial)) return;
    const content = this.#toParts(events);
    const made = new Set(content.map((part) => part.id));
    const abandoned = events.filter(({ type, id }) => type === "tool-start" && !made.has(id));
    // What a failed step said may stay with the agent, whatever becomes of it.
    if (isWhole || outcome === "aborted") this.#world.oracle.kept(tokensOfParts(content), step);
    const failures = this.traits.keepsAbandoned ? abandoned : [];
    const failedCalls = failures.map(({ id, name }) => ({ type: "tool-call", id, name, input: {} }));
    const footer =
      this.traits.adds === "footer" && isWhole && tokensOfParts(content).length > 0 ? [text("Checked.")] : [];
    this.messages.push({ role: "assistant", content: [...content, ...footer, ...failedCalls] });
    this.abandoned = failures.map(({ id }) => ({ role: "tool", callId: id, content: [], isError: true }));
    if (this.pending.length === 0) this.runTools({});
    if (outcome !== "stop") return;
    this.branches.push([...this.messages]);
    if (tokensOfParts(content).length > 0) this.#world.oracle.turnEnded(step, this.messages);
    else this.hadEmptyReply = true;
  }

  #toParts(events) {
    const parts = [];
    let open;
    for (const event of events) {
      if (event.type === "tool-call") parts.push({ ...event });
      if (this.traits.splitsAt?.includes(event.type)) open = undefined;
      if (event.type !== "text") continue;
      if (!open) parts.push((open = text("")));
      open.text += event.delta;
    }
    return parts.map((part) => (part.type === "text" ? text(part.text.trim()) : part));
  }
}
