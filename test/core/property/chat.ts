import { Step } from "./step.ts";
import { isForeignId, lastingTokens, lineOf, tokensOfParts } from "./tokens.ts";

const MODELS = ["first", "second"].map((id) => ({ id, params: [], window: 200_000 }));
const AGENTS = ["Build what is asked for, and test it well.", "Explore files; never write anything whatsoever."];
const toolOf = (name, description) => ({ name, description, inputSchema: {} });

const text = (value, transient) => ({ type: "text", text: value, transient });
const user = (...content) => ({ role: "user", content });
const callsOf = (message) => message.content.filter((part) => part.type === "tool-call");
const pruned = (message) => ({
  ...message,
  content: [text("[Old tool result content cleared]")],
  pruned: message.pruned ?? tokensOfParts(message.content),
  // A redaction that was pruned before anyone saw it has left no trace.
  takenOut: undefined,
  mayStay: [...(message.mayStay ?? []), ...(message.takenOut ?? [])],
});

/** One conversation as a host keeps it. Messages are replaced, never changed, since requests share them. */
export class Chat {
  messages = [];
  settings = { model: 0, agent: 0, mode: 0 };
  /** The latest step, unless something has happened since that entitles the core to do more than the least. */
  undisturbed;
  /** The history at the end of each turn, and before each jump. */
  branches = [];
  /** Every token that it has sent. A fork shares its source's. */
  words = new Set();
  /** Pruning lasts, whichever branch the conversation goes to. */
  prunedIds = new Set();
  #world;

  constructor(world, traits) {
    this.#world = world;
    this.traits = traits;
    this.name = world.mint("chat").slice(5, -1);
    this.sessionId = traits.session ? `session-${this.name}` : undefined;
    this.slot = 0;
    const own = (what, kind) => (traits.differsIn === what ? world.mint(kind) : `<${kind}0>`);
    this.lines = [own("instructions", "g")];
    this.tools = [toolOf("read", own("tools", "d"))];
    this.ownReminder = traits.differsIn === "reminder" ? [text(world.mint("p"), true)] : [];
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

  /** Whether the host itself says which history this is. */
  get isNamed() {
    return this.sessionId !== undefined || this.traits.labelled === "with a thread";
  }

  /**
   * What a host drops is forgiven only before a reply, which an empty one is not, and only in a coding tool or by habit.
   * With no name, any difference at all needs other proof, which the history may lack.
   */
  get mayPayForRewriting() {
    const dropsNotes = ["part", "note"].includes(this.traits.adds);
    if (this.hadEmptyReply && (dropsNotes || this.prunedIds.size > 0)) return true;
    if (this.wasTamperedWith || (dropsNotes && !this.traits.isCodingTool)) return true;
    return (!this.isNamed || this.wasForked) && (this.hasVaried || Boolean(this.traits.adds));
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
    const opening = this.traits.twin && ["<u0>", "<v0>"][this.messages.filter(({ role }) => role === "user").length];
    const parts = content ?? [text(opening || `${lineOf(mint("u"))}\n${lineOf(mint("u"))}`)];
    const attached = image && !opening && !content ? [{ type: "image", mediaType: "image/png", data: mint("i") }] : [];
    const reminder = this.settings.mode ? [text(mint("m"), true)] : [];
    if (this.messages.length === 0) reminder.push(...this.ownReminder);
    const stays = (part) => !part.transient || this.ownReminder.includes(part);
    this.messages = this.messages.map((message) =>
      message.role === "user" ? { ...message, extra: undefined, content: message.content.filter(stays) } : message,
    );
    this.messages.push({ ...user(...parts, ...attached, ...reminder), extra: mint("n") });
  }

  runTools({ order = 0, image }) {
    const { mint } = this.#world;
    const results = this.pending.map(({ id }, index) => {
      const token = mint("r");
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
    // Another provider's call proves nothing.
    this.hasVaried ||= ids.some(isForeignId);
    if (!this.traits.isCodingTool && ids.some(isForeignId)) this.disturb();
  }

  /** After a model switch, OpenCode shows the old model's reasoning as text. */
  exposeReasoning() {
    const expose = (message) => ({ ...message, content: [text("Earlier reasoning."), ...message.content] });
    const says = (message) => message.role === "assistant" && lastingTokens([message]).length > 0;
    if (this.traits.isCodingTool)
      this.messages = this.messages.map((message) => (says(message) ? expose(message) : message));
  }

  /** Changes the instructions or the tools. */
  change(what) {
    const { mint } = this.#world;
    if (what === "add-line") this.lines = [...this.lines, mint("g")];
    if (what === "drop-line") this.lines = this.lines.slice(1);
    if (what === "add-tool") this.tools = [...this.tools, toolOf(mint("tool").slice(1, -1), mint("d"))];
    if (what === "drop-tool" && this.tools.length > 1) this.tools = this.tools.slice(1);
    if (what === "describe") this.tools = this.tools.with(0, toolOf(this.tools[0].name, mint("d")));
    this.hasVaried = true;
    if (what.endsWith("tool")) this.disturbTurn();
  }

  /** Changes a message that was sent. What goes is `takenOut`, unless a coding tool did it or the call has yet to run. */
  tamper(what, back) {
    const { mint } = this.#world;
    const fits = ({ role, content }) =>
      ({
        call: role === "assistant" && content.some(({ input }) => input?.token),
        result: role === "tool" && tokensOfParts(content).length > 0,
        line: role === "user" && content[0].text?.includes("\n"),
        correction: role === "assistant" && content.at(-1)?.text && !content.some(({ input }) => input),
        reminder: role === "user",
      })[what];
    const places = this.messages.flatMap((message, index) => (fits(message) ? index : []));
    if (places.length === 0) return;
    const at = places.at(-1 - (back % places.length));
    const before = this.messages[at];
    const call = before.content.findIndex(({ input }) => input?.token);
    const content = {
      call: () => before.content.with(call, { ...before.content[call], input: { token: mint("e") } }),
      result: () => [text("[REDACTED]")],
      line: () => before.content.with(0, text(before.content[0].text.split("\n")[0])),
      correction: () => [...before.content, text(mint("e"))],
      reminder: () => [...before.content, text(mint("m"), true)],
    }[what]();
    const gone = tokensOfParts(before.content).filter((token) => !tokensOfParts(content).includes(token));
    const isLastReply = at === this.messages.findLastIndex(({ role }) => role === "assistant");
    const field = this.traits.isCodingTool || isLastReply ? "mayStay" : "takenOut";
    this.wasTamperedWith = true;
    this.rewrite(this.messages.with(at, { ...before, content, [field]: [...(before[field] ?? []), ...gone] }));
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
    this.hasVaried ||= Boolean(move.limit);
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
    const step = new Step(this.#world, this, { ...this.#request(messages), purpose: "side-request" }, move);
    step.start();
    return step;
  }

  #withPlugin() {
    const { messages, traits } = this;
    if (traits.adds === "note") return [...messages, user(text(this.#world.mint("n")))];
    const newest = messages.findLast(({ role }) => role === "user");
    if (traits.adds !== "part" || !newest?.extra) return messages;
    return messages.map((message) =>
      message === newest ? { ...message, content: [...message.content, text(message.extra)] } : message,
    );
  }

  #request(messages) {
    const { model, agent } = this.settings;
    const labelled = this.sessionId ? undefined : this.traits.labelled;
    for (const { content } of messages) for (const token of tokensOfParts(content)) this.words.add(token);
    for (const token of [...this.lines, ...this.tools.map(({ description }) => description)]) this.words.add(token);
    return {
      messages,
      sessionId: this.sessionId,
      sessionLabel: labelled === "like every other" ? "shared" : labelled && this.name,
      thread: labelled === "with a thread" ? this.name : undefined,
      isCodingTool: this.traits.isCodingTool,
      workspace: "/project",
      model: MODELS[model],
      instructions: [AGENTS[agent], ...this.lines].join("\n"),
      tools: this.tools,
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
    else this.hadEmptyReply ||= content.every((part) => !part.text);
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
