import type { OutputEvent } from "../contract/step.ts";
import type { History } from "./history.ts";
import type { LiveRun } from "./live-run.ts";
import { constrain, type ParkedRun, type Plan, planStep } from "./plan.ts";
import type { Claim, ConversationRecord, RecordStore } from "../contract/records.ts";
import type { Constraints, Log, ResolvedRequest } from "../contract/ports.ts";

const PARKED_FOR_MS = 60 * 60 * 1000;
const MAX_PARKED = 256;
const PREFERENCE: Plan["action"][] = ["continue", "repeat", "follow-up", "catch-up", "rebuild"];

/** A claimed agent. It is held during a step and while its run is parked, and at no other time. */
export interface Conversation {
  readonly key: string;
  readonly claim: Claim;
  record: ConversationRecord;
  run?: LiveRun;
  /** The parked step's output, for a host that asks again. */
  output?: OutputEvent[];
  /** Remove it, rather than keep it for later, once it is let go. */
  discard?: boolean;
}

interface Candidate {
  plan: Plan;
  record: ConversationRecord;
  take: () => Conversation | undefined;
}

/** Finds, holds and lets go of conversations. */
export class Conversations {
  readonly #store: RecordStore;
  readonly #log: Log;
  readonly #active = new Set<Conversation>();
  /** Oldest first, each with the timer that releases it. */
  readonly #parked = new Map<Conversation, NodeJS.Timeout>();
  readonly #leaving = new Map<Conversation, Promise<void>>();

  constructor(store: RecordStore, log: Log) {
    this.#store = store;
    this.#log = log;
  }

  /** Resolves once the key's agents that are being let go can be claimed again. */
  async settled(key: string): Promise<void> {
    await Promise.all(under(key, this.#leaving.keys()).map((conversation) => this.letGo(conversation)));
  }

  /** Claims the agent that needs the least to serve this history. With a `rebuild` plan there is none. */
  find(
    history: History,
    request: ResolvedRequest,
    constraints: Constraints,
  ): { plan: Plan; conversation?: Conversation } {
    const candidates = this.#candidates(history, request, constraints);
    let found: { plan: Plan; conversation?: Conversation } = {
      plan: { action: "rebuild", reason: "no free agent has a record of this conversation" },
    };
    for (const { plan, take } of candidates) {
      const conversation = plan.action === "rebuild" ? undefined : take();
      if (!conversation && plan.action !== "rebuild") continue;
      if (conversation) this.#active.add(conversation);
      found = { plan, conversation };
      break;
    }
    // A session has one history, so its other parked runs will never get their results.
    if (history.hasSession) void this.release(history.key, "the history moved on without it");
    return found;
  }

  create(history: History, { binding }: Constraints): Conversation {
    const record = { seen: 0, digest: history.digest(0), kept: 0, ...(binding && { binding }) };
    const conversation = { key: history.key, claim: this.#store.create(history.key), record };
    this.#active.add(conversation);
    return conversation;
  }

  park(conversation: Conversation): void {
    if (!this.#active.delete(conversation)) return;
    const timer = setTimeout(() => void this.#unpark(conversation, "no result came for an hour"), PARKED_FOR_MS);
    this.#parked.set(conversation, timer.unref());
    const [oldest] = this.#parked.keys();
    if (conversation.discard) void this.#unpark(conversation, "its session was forgotten");
    else if (oldest && this.#parked.size > MAX_PARKED) void this.#unpark(oldest, "too many runs are parked");
  }

  /** Stops the conversation's run, if any, and gives up the claim. Harmless when that was done before. */
  letGo(conversation: Conversation): Promise<void> {
    if (this.#active.delete(conversation) || this.#leaveParking(conversation)) {
      const leaving = Promise.resolve(conversation.run?.cancel()).then(() => {
        if (conversation.discard) conversation.claim.remove();
        else conversation.claim.release();
        this.#leaving.delete(conversation);
      });
      this.#leaving.set(conversation, leaving);
    }
    return this.#leaving.get(conversation) ?? Promise.resolve();
  }

  async release(key: string, reason: string): Promise<void> {
    for (const conversation of under(key, this.#parked.keys())) void this.#unpark(conversation, reason);
    await this.settled(key);
  }

  /** Deletes the key's agents, except those in a step. */
  retireIdle(key: string): Promise<void> {
    for (const conversation of under(key, [...this.#parked.keys(), ...this.#leaving.keys()])) {
      conversation.discard = true;
    }
    this.#store.clear(key);
    return this.release(key, "its agent is no longer needed");
  }

  forget(key: string): Promise<void> {
    for (const conversation of under(key, this.#active)) conversation.discard = true;
    return this.retireIdle(key);
  }

  async close(): Promise<void> {
    const held = [...this.#active, ...this.#parked.keys(), ...this.#leaving.keys()];
    await Promise.all(held.map((conversation) => this.letGo(conversation)));
  }

  #candidates(history: History, request: ResolvedRequest, constraints: Constraints): Candidate[] {
    const { key } = history;
    const planFor = (record: ConversationRecord, run?: ParkedRun): Plan =>
      constrain(planStep(history, record, run), record, constraints);
    const parked = under(key, this.#parked.keys()).map((conversation) => ({
      record: conversation.record,
      plan: planFor(conversation.record, conversation.run?.standingToward(request)),
      take: () => (this.#leaveParking(conversation) ? conversation : undefined),
    }));
    const continued = parked.find(({ plan }) => plan.action === "continue");
    if (continued) return [continued];
    const stored = this.#store.list(key).map(({ agentId, record }) => ({
      record,
      plan: planFor(record),
      take: () => this.#claimUnchanged(key, agentId, record),
    }));
    const rank = ({ plan }: Candidate): number => PREFERENCE.indexOf(plan.action);
    return [...parked, ...stored].sort((a, b) => rank(a) - rank(b) || b.record.seen - a.record.seen);
  }

  /** Another process may have moved the agent on between our look at its record and our claim. */
  #claimUnchanged(key: string, agentId: string, record: ConversationRecord): Conversation | undefined {
    const claim = this.#store.claim(key, agentId);
    if (claim && JSON.stringify(claim.record) === JSON.stringify(record)) return { key, claim, record };
    claim?.release();
    return undefined;
  }

  #leaveParking(conversation: Conversation): boolean {
    clearTimeout(this.#parked.get(conversation));
    return this.#parked.delete(conversation);
  }

  #unpark(conversation: Conversation, reason: string): Promise<void> {
    this.#log("info", "released a parked run", { agent: conversation.claim.agent.id, reason });
    return this.letGo(conversation);
  }
}

function under(key: string, conversations: Iterable<Conversation>): Conversation[] {
  return [...conversations].filter((conversation) => conversation.key === key);
}
