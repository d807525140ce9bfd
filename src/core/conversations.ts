import type { Constraints, Log, ResolvedRequest } from "../contract/ports.ts";
import type { RecordStore } from "../contract/records.ts";
import { type History, sideKey } from "./history.ts";
import { NO_AGENT, type Plan } from "./plan.ts";
import { type Candidate, search } from "./search.ts";
import { Turn } from "./turn.ts";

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

  /** Claims the agent that needs the least to serve this history. A `fork` or a `rebuild` needs a new one instead. */
  find(history: History, request: ResolvedRequest, constraints: Constraints): { plan: Plan; turn?: Turn } {
    let found: { plan: Plan; turn?: Turn } = { plan: { action: "rebuild", reason: NO_AGENT } };
    for (const candidate of search(this.#store, { history, request, constraints, turns: [...this.#turns] })) {
      const { plan } = candidate;
      const needsAgent = plan.action !== "fork" && plan.action !== "rebuild";
      const turn = needsAgent ? this.#take(candidate) : undefined;
      if (needsAgent && !turn) continue;
      found = { plan, turn };
      break;
    }
    // A session has one history, so its other parked runs will never get their results.
    if (history.hasSession && !history.isSideRequest)
      void this.#release([history.key], "the history moved on without it");
    return found;
  }

  create(history: History, { binding }: Constraints): Turn {
    const record = { seen: 0, digest: history.digest(0), kept: 0, ...(binding && { binding }) };
    return this.#hold(new Turn(history.key, this.#store.create(history.key), record));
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
    const isWorthKeeping = (record?: { checkpoint?: string }): boolean => Boolean(canRewind && record?.checkpoint);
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
      return this.#hold(new Turn(key, claim, record));
    }
    claim?.release();
    return undefined;
  }

  #hold(turn: Turn): Turn {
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
