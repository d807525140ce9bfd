import type { Constraints, Log } from "../contract/ports.ts";
import type { AgentAddress, Claim, ConversationRecord, RecordStore, StoredAgent } from "../contract/records.ts";
import { type Aligned, Alignment } from "./align.ts";
import type { ReadText } from "./briefing.ts";
import { type History, sideKey } from "./history.ts";
import { NO_AGENT, type Plan } from "./plan.ts";
import type { StepInput } from "./run-context.ts";
import { readStop } from "./run-start.ts";
import { type Candidate, Search } from "./search.ts";
import { newCheckpointId, Turn } from "./turn.ts";

const PARKED_FOR_MS = 60 * 60 * 1000;
const MAX_PARKED = 256;

/**
 * The turns that this process holds, and the life of the agents behind them.
 *
 * An agent is made by a conversation's first step, by a fork or by a rebuild. Each turn claims it, and gives it back
 * with one more checkpoint. Between turns it is only a folder, which any process may claim next. It is deleted when its
 * session is forgotten, when it proves unusable, when its session has moved on and it has no checkpoint to come back to,
 * or by pruning.
 */
export class Conversations {
  readonly #store: RecordStore;
  readonly #log: Log;
  readonly #turns = new Set<Turn>();
  /** The parked turns, oldest first, each with the timer that releases it. */
  readonly #timers = new Map<Turn, NodeJS.Timeout>();

  constructor(store: RecordStore, log: Log) {
    this.#store = store;
    this.#log = log;
  }

  /** Resolves once the turns that are closing under these keys have given back their agents. */
  async settled(keys: string[]): Promise<void> {
    await Promise.all(this.#under(keys, "closing").map((turn) => turn.close()));
  }

  search(step: StepInput): Search {
    return new Search(this.#store, step, [...this.#turns]);
  }

  /** Keeps the state in which another agent's run was stopped as a checkpoint, so that this step can fork from there. */
  async keepStop(step: StepInput, agent: StoredAgent): Promise<void> {
    const { context, request, history } = step;
    const turn = this.#claimUnchanged(agent);
    if (!turn) return;
    const before = await readStop(step, turn.agent, turn.record);
    const id = newCheckpointId();
    if (before && turn.state === "active" && (await context.backend.keepCheckpoint?.(turn.agent, id, request.apiKey))) {
      turn.addCheckpoint({ ...before, id, project: history.project });
    }
    await this.close(turn);
  }

  /** Claims the agent that needs the least to serve this history. A `fork` or a `rebuild` needs a new one instead. */
  claimBest({ history }: StepInput, { candidates }: Search): { plan: Plan; turn?: Turn } {
    let found: { plan: Plan; turn?: Turn } = { plan: NO_AGENT };
    for (const candidate of candidates) {
      const { plan } = candidate;
      const needsAgent = plan.action !== "fork" && plan.action !== "rebuild";
      const turn = needsAgent ? this.#take(candidate) : undefined;
      if (needsAgent && !turn) continue;
      found = { plan, turn };
      break;
    }
    // A thread has one history, so its other parked runs will never get their results.
    for (const turn of this.#under(history.ownKeys, "parked")) {
      if (history.supersedes(turn.key, turn.record.thread)) this.#releaseTurn(turn, "the history moved on without it");
    }
    return found;
  }

  /** Lays the history over all that a turn's agent was sent. The search has already shown that they belong together. */
  align(turn: Turn, { history, briefing }: StepInput): Aligned | undefined {
    const evidence = { isNamed: () => true, isUnique: () => true, briefing: briefing.id };
    return new Alignment(history, this.#store.checkpointsOf(turn.agent), evidence).alignRecord(turn.update());
  }

  create({ key, project }: History, { binding }: Constraints): Turn {
    const turn = { kept: 0, known: [], start: "latest" as const, deliveries: [] };
    return this.#hold(key, this.#store.create(key), {
      project,
      binding,
      seen: 0,
      digest: project,
      state: "running",
      turn,
    });
  }

  textsOf(agent: AgentAddress): ReadText {
    return (digest) => this.#store.textOf(agent, digest);
  }

  park(turn: Turn): void {
    if (turn.state !== "active") return;
    turn.state = "parked";
    const timer = setTimeout(() => this.#releaseTurn(turn, "no result came for an hour"), PARKED_FOR_MS);
    this.#timers.set(turn, timer.unref());
    const [oldest] = this.#timers.keys();
    if (turn.discard) this.#releaseTurn(turn, "its session was forgotten");
    else if (oldest && this.#timers.size > MAX_PARKED) this.#releaseTurn(oldest, "too many runs are parked");
  }

  close(turn: Turn): Promise<void> {
    this.#stopTimer(turn);
    return turn.close();
  }

  release(key: string): Promise<void> {
    return this.#release([key, sideKey(key)], "the host ended the turn");
  }

  /** Deletes the key's idle agents that nothing can lead back to, now that another agent has replied. */
  retire(history: History, { canRewind }: Constraints): void {
    const { key } = history;
    // The latest side request may be followed up. Keeping them all would copy the conversation for each one.
    if (history.isSideRequest) return this.#store.clear(key);
    if (!history.hasSession) return;
    const isWorthKeeping = (record: ConversationRecord): boolean =>
      Boolean(canRewind && (record.state === "idle" ? record : record.turn).checkpoint);
    for (const turn of this.#under([key], "closing")) turn.discard ||= !isWorthKeeping(turn.record);
    for (const { id, record } of this.#store.list(key)) {
      if (record && !isWorthKeeping(record)) this.#store.claim(key, id)?.remove();
    }
  }

  /** A turn that is in a step gets to finish that step first. */
  forget(key: string): Promise<void> {
    const keys = [key, sideKey(key)];
    for (const turn of this.#under(keys)) turn.discard = true;
    for (const each of keys) this.#store.clear(each);
    return this.#release(keys, "its session was forgotten");
  }

  /** Like `forget`, for the turns that this process holds on these agents. */
  async forgetAgents(homes: string[]): Promise<void> {
    const turns = [...this.#turns].filter(({ agent }) => homes.includes(agent.home));
    for (const turn of turns) {
      turn.discard = true;
      if (turn.state === "parked") this.#releaseTurn(turn, "its text was deleted");
    }
    await Promise.all(turns.filter(({ state }) => state === "closing").map((turn) => turn.close()));
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.#turns].map((turn) => this.close(turn)));
  }

  #take({ agent, record }: Candidate): Turn | undefined {
    const turn = agent.turn ?? this.#claimUnchanged(agent);
    if (!turn) return undefined;
    this.#stopTimer(turn);
    turn.state = "active";
    turn.record = record ?? turn.record;
    return turn;
  }

  /** Another process may have moved the agent on between our look at its record and our claim. */
  #claimUnchanged({ key, id, record }: Candidate["agent"]): Turn | undefined {
    const claim = this.#store.claim(key, id);
    if (claim && record && JSON.stringify(claim.record) === JSON.stringify(record)) {
      return this.#hold(key, claim, record);
    }
    claim?.release();
    return undefined;
  }

  #hold(key: string, claim: Claim, record: ConversationRecord): Turn {
    const turn = new Turn(key, claim, record, this.textsOf(claim.agent));
    this.#turns.add(turn);
    void turn.closed.then(() => this.#turns.delete(turn));
    return turn;
  }

  #release(keys: string[], reason: string): Promise<void> {
    for (const turn of this.#under(keys, "parked")) this.#releaseTurn(turn, reason);
    return this.settled(keys);
  }

  #releaseTurn(turn: Turn, reason: string): void {
    this.#log("info", "released a parked run", { agent: turn.agent.id, reason });
    void this.close(turn);
  }

  #stopTimer(turn: Turn): void {
    clearTimeout(this.#timers.get(turn));
    this.#timers.delete(turn);
  }

  #under(keys: string[], state?: Turn["state"]): Turn[] {
    return [...this.#turns].filter((turn) => keys.includes(turn.key) && (!state || turn.state === state));
  }
}
