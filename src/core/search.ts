// Finds the agent that needs the least to serve a history: one that the history continues, or else the deepest checkpoint.
import type {
  AgentAddress,
  Checkpoint,
  ConversationRecord,
  RecordStore,
  ReplyMark,
  StoredAgent,
  Traits,
} from "../contract/records.ts";
import { type Aligned, Alignment, pathTo, untoldAt } from "./align.ts";
import { knownBy } from "./briefing.ts";
import { type History, longTextOf } from "./history.ts";
import { isEmptyReply } from "./marks.ts";
import { constrain, type Plan, planStep } from "./plan.ts";
import type { StepInput } from "./run-context.ts";
import type { Turn } from "./turn.ts";

/** Among plans that send the same messages. */
const PREFERENCE: Plan["action"][] = ["continue", "repeat", "follow-up", "catch-up", "rewind", "fork", "rebuild"];
const REPLACED: Plan = { action: "rebuild", reason: "most of the instructions have changed" };
const EDITED: Plan = { action: "rebuild", reason: "the history differs from what Cursor was sent" };

/** An agent, with its turn if that is parked in this process. */
interface Agent extends StoredAgent {
  turn?: Turn;
}

/** One way to serve the history. */
export interface Candidate {
  plan: Plan;
  agent: Agent;
  /** For a plan that goes on from the agent's latest state: its record, with positions counted in this history. */
  record?: ConversationRecord;
  changes?: number;
}

/** One step's look through the agents. */
export class Search {
  /** Best first. */
  readonly candidates: Candidate[] = [];
  /** The host's habits, if the history shows that it has dropped a note once more. */
  habits?: Traits["habits"];
  /** An agent that this request may only fork, and whose stopped turn the history goes through. */
  stopped?: StoredAgent;
  readonly #store: RecordStore;
  readonly #step: StepInput;
  readonly #looked: Set<string>;
  /** For the digest of each long reply, the conversations that were given it, each by the id of its first checkpoint. */
  readonly #holders = new Map<string, Set<string | undefined>>();

  /** `turns` are all that this process holds. The search widens only while a reply would still have to be sent again. */
  constructor(store: RecordStore, step: StepInput, turns: Turn[]) {
    const { history, constraints } = step;
    this.#store = store;
    this.#step = step;
    this.#looked = new Set(turns.filter((turn) => turn.discard).map((turn) => turn.agent.id));
    const parked = turns.filter((turn) => turn.state === "parked" && history.ownKeys.includes(turn.key));
    this.#lookAt(parked.map((turn) => ({ ...turn.agent, key: turn.key, record: turn.update(), turn })));
    if (this.candidates[0]?.plan.action === "continue") return;
    const keys = [...history.ownKeys, ...history.parentKeys].map((key) => () => store.list(key));
    // A backend that cannot fork gains only a look at the host's habits, and the first of the terms is enough for that.
    const terms = history.searchTerms().slice(0, constraints.canRewind ? undefined : 1);
    for (const read of [...keys, ...terms.map((term) => () => store.search(term))]) {
      this.#lookAt(read());
      if (!needsWiderSearch(this.candidates[0], history)) break;
    }
  }

  #lookAt(group: Agent[]): void {
    const agents = group.filter(({ id }) => !this.#looked.has(id));
    for (const { id } of agents) this.#looked.add(id);
    // Most steps continue an agent exactly, which its record alone shows. Checkpoints are read only for the others.
    const exact = agents.flatMap((agent) => this.#planFromLatest(agent, this.#alignExactly(agent)));
    // An empty reply leaves no trace, so an agent that gave one may have more of the history than it seems to.
    const hasEmptyAnswer = agents.some(({ record }) => record?.state === "idle" && isEmptyReply(record.reply));
    const isPlainFollowUp = (plan: Plan): boolean => plan.action === "follow-up" && plan.additions.length === 0;
    if (!exact.some(({ plan }) => plan.action === "continue" || (isPlainFollowUp(plan) && !hasEmptyAnswer))) {
      const checkpoints = new Map(agents.map((agent) => [agent, this.#store.checkpointsOf(agent)]));
      for (const each of checkpoints.values()) this.#noteReplies(each);
      for (const [agent, each] of checkpoints) this.#planFromCheckpoints(agent, each);
    }
    // A record that has lost its checkpoints can still go on, but one that they have been read for knows more.
    const isAligned = ({ agent }: Candidate): boolean =>
      this.candidates.some((each) => each.agent === agent && each.record);
    this.candidates.push(...exact.filter((candidate) => !isAligned(candidate)));
    this.candidates.sort(byCost);
  }

  /** The same digest shows that nothing was edited. It cannot show whose conversation it is, so that needs proof. */
  #alignExactly({ key, record }: Agent): Aligned | undefined {
    const { history } = this.#step;
    if (!record || history.digest(record.seen) !== record.digest) return undefined;
    // The plan goes on from a reply with calls only if the history has those very calls.
    const hasCall = record.state === "called" || history.hasOwnCallBefore(record.seen);
    return hasCall || history.isNamedBy(key, record.thread) ? { record, additions: [], turnAdditions: [] } : undefined;
  }

  #noteReplies(checkpoints: Checkpoint[]): void {
    for (const text of checkpoints.flatMap(({ reply }) => longTextOf(reply) ?? [])) {
      this.#holders.set(text, (this.#holders.get(text) ?? new Set<string | undefined>()).add(checkpoints[0]?.id));
    }
  }

  /** Only the conversation's own agents are ever continued, and only while nobody else is using them. */
  #planFromLatest(agent: Agent, aligned: Aligned | undefined): Candidate[] {
    const { history, request, constraints } = this.#step;
    if (!aligned || !history.ownKeys.includes(agent.key)) return [];
    const { record, changes } = aligned;
    const plan = planStep(history, aligned, agent.turn?.run?.compatibilityWith(request));
    return [
      {
        agent,
        record,
        changes,
        plan: this.#isReplaced(agent, knownBy(record)) ? REPLACED : constrain(plan, record, constraints),
      },
    ];
  }

  #planFromCheckpoints(agent: Agent, checkpoints: Checkpoint[]): void {
    const { history, constraints, briefing } = this.#step;
    const alignment = new Alignment(history, checkpoints, {
      isNamed: (thread) => history.isNamedBy(agent.key, thread),
      isUnique: (reply: ReplyMark) => this.#holders.get(longTextOf(reply) ?? "")?.size === 1,
      briefing: briefing.id,
    });
    const aligned = agent.record && alignment.alignRecord(agent.record);
    const latest = this.#planFromLatest(agent, aligned);
    const isOwn = history.ownKeys.includes(agent.key);
    const isStopped =
      !isOwn && aligned && aligned.record.state !== "idle" && (alignment.deepest?.next ?? 0) < aligned.record.seen;
    if (isStopped && planStep(history, aligned).action === "catch-up") this.stopped ??= agent;
    this.candidates.push(...latest, ...(isOwn && agent.record ? [{ agent, plan: EDITED }] : []));
    for (const [shape, times] of Object.entries(alignment.habits ?? {})) {
      this.habits = { ...this.habits, [shape]: Math.max(times, this.habits?.[shape] ?? 0) };
    }
    const { deepest } = alignment;
    if (!deepest || !constraints.canRewind || deepest.checkpoint.binding !== constraints.binding) return;
    // An agent that can be caught up has got further than any earlier stop of the same turn.
    if (deepest.checkpoint.isStop && latest[0]?.plan.action === "catch-up") return;
    if (this.#isReplaced(agent, deepest.checkpoint.known)) return;

    const path = pathTo(deepest).map(({ checkpoint }) => checkpoint);
    const start = {
      from: deepest.next,
      additions: untoldAt(deepest),
      source: { id: agent.id, home: agent.home },
      path,
    };
    const add = (plan: Plan): number => this.candidates.push({ agent, plan, changes: deepest.changes });
    // A thread has one history, so its parked run is no longer wanted. Any other parked run may still get its results.
    const isFree = agent.record !== undefined && (!agent.turn || history.supersedes(agent.key, agent.record.thread));
    if (isOwn && isFree) add({ ...start, action: "rewind", reason: "the history went back to an earlier turn" });
    // A fork also serves if another process claims the agent first.
    add({ ...start, action: "fork", reason: whyFork(history, isOwn) });
  }

  /** A side request ends with its answer, so whatever instructions it brings are cheaper as a note. */
  #isReplaced(agent: AgentAddress, known: string[]): boolean {
    const { history, briefing } = this.#step;
    return !history.isSideRequest && briefing.replaces(known, (digest) => this.#store.textOf(agent, digest));
  }
}

/** No checkpoint covers new messages of the user's, or a turn that the conversation's own agent left unfinished. */
function needsWiderSearch(best: Candidate | undefined, history: History): boolean {
  if (history.isSideRequest && best?.changes) return true;
  const isUnfinishedTurn = best?.plan.action === "catch-up" && best.record?.state !== "idle";
  const rest = history.messages.slice(isUnfinishedTurn ? (best.record?.seen ?? 0) + 1 : coveredBy(best));
  return rest.some(({ role }) => role === "assistant") || history.hasAnswerFrom(coveredBy(best));
}

function whyFork(history: History, isOwn: boolean): string {
  if (history.isSideRequest) return "a side request must not become part of the conversation";
  return isOwn ? "the conversation's agent is busy" : "the history branches off from another session";
}

/** How many of the history's messages a candidate does not have to send. */
function coveredBy(candidate: Candidate | undefined): number {
  if (!candidate || candidate.plan.action === "rebuild") return 0;
  return "from" in candidate.plan ? candidate.plan.from : Number.MAX_SAFE_INTEGER;
}

function byCost(a: Candidate, b: Candidate): number {
  return (
    coveredBy(b) - coveredBy(a) ||
    // Two branches may have the same short reply, and then the one that fits as it stands is meant.
    (a.changes ?? 0) - (b.changes ?? 0) ||
    PREFERENCE.indexOf(a.plan.action) - PREFERENCE.indexOf(b.plan.action) ||
    (b.record?.seen ?? 0) - (a.record?.seen ?? 0)
  );
}
