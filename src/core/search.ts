// Finds the agent that needs the least to serve a history: one that the history continues, or else the deepest checkpoint.
import type { Constraints, ResolvedRequest } from "../contract/ports.ts";
import type { ConversationRecord, RecordStore, StoredAgent } from "../contract/records.ts";
import { type Aligned, alignRecord, findReached, pathTo, type Reached } from "./align.ts";
import type { History } from "./history.ts";
import { constrain, type Plan, planStep } from "./plan.ts";
import type { Turn } from "./turn.ts";

/** Among plans that send the same messages. */
const PREFERENCE: Plan["action"][] = ["continue", "repeat", "follow-up", "catch-up", "rewind", "fork", "rebuild"];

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
  shortened?: number;
}

export interface Query {
  history: History;
  request: ResolvedRequest;
  constraints: Constraints;
  /** Every turn that this process holds, in any state. */
  turns: Turn[];
}

/** The candidates, best first. The search widens only while a reply would still have to be sent again. */
export function search(store: RecordStore, query: Query): Candidate[] {
  const { history, turns, constraints } = query;
  const looked = new Set(turns.filter((turn) => turn.discard).map((turn) => turn.agent.id));
  const candidates: Candidate[] = [];
  const lookAt = (group: Agent[]): void => {
    const agents = group.filter(({ id }) => !looked.has(id));
    for (const { id } of agents) looked.add(id);
    // Most steps continue an agent exactly, which its record alone shows. Checkpoints are read only for the others.
    const exact = agents.flatMap((agent) => planFromLatest(agent, agent.record && { record: agent.record }, query));
    const isSettled = exact.some(({ plan }) => plan.action === "continue" || plan.action === "follow-up");
    candidates.push(...exact, ...(isSettled ? [] : agents.flatMap((each) => planFromCheckpoints(store, each, query))));
    candidates.sort(byCost);
  };

  const parked = turns.filter((turn) => turn.state === "parked" && history.ownKeys.includes(turn.key));
  lookAt(parked.map((turn) => ({ ...turn.agent, key: turn.key, record: turn.record, turn })));
  if (candidates[0]?.plan.action === "continue") return candidates;
  const keys = [...history.ownKeys, ...history.parentKeys].map((key) => () => store.list(key));
  const terms = constraints.canRewind ? history.searchTerms.map((term) => () => store.search(term)) : [];
  for (const read of [...keys, ...terms]) {
    lookAt(read());
    if (!couldBeBettered(candidates[0], history)) break;
  }
  return candidates;
}

/** No checkpoint covers new messages of the user's, or a turn that the conversation's own agent left unfinished. */
function couldBeBettered(best: Candidate | undefined, history: History): boolean {
  const isUnfinishedTurn = best?.plan.action === "catch-up" && best.record?.unfinished !== undefined;
  const rest = history.messages.slice(isUnfinishedTurn ? (best.record?.seen ?? 0) + 1 : coveredBy(best));
  return rest.some(({ role }) => role === "assistant") || history.hasAnswerFrom(coveredBy(best));
}

/** Only the conversation's own agents are ever continued, and only while nobody else is using them. */
function planFromLatest(agent: Agent, aligned: Aligned | undefined, query: Query): Candidate[] {
  const { history, request, constraints } = query;
  if (!aligned || !history.ownKeys.includes(agent.key)) return [];
  const { record } = aligned;
  const plan = planStep(history, aligned, agent.turn?.run?.compatibilityWith(request));
  return [{ agent, record, plan: constrain(plan, record, constraints) }];
}

function planFromCheckpoints(store: RecordStore, agent: Agent, query: Query): Candidate[] {
  const { history, constraints } = query;
  const leniency = history.leniencyToward(agent.key);
  const reached = findReached(history, store.checkpointsOf(agent), leniency);
  const candidates = planFromLatest(
    agent,
    agent.record && alignRecord(history, agent.record, reached, leniency),
    query,
  );
  const deepest = deepestOf(reached.values());
  if (!deepest || !constraints.canRewind || deepest.checkpoint.binding !== constraints.binding) return candidates;

  const start = { from: deepest.next, source: { id: agent.id, home: agent.home }, path: pathTo(deepest) };
  const add = (plan: Plan): number => candidates.push({ agent, plan, shortened: deepest.shortened });
  const isOwn = history.ownKeys.includes(agent.key);
  // A session has one history, so its parked run is no longer wanted. Any other parked run may still get its results.
  const isFree = agent.record !== undefined && (!agent.turn || (history.hasSession && !history.isSideRequest));
  if (isOwn && isFree) add({ ...start, action: "rewind", reason: "the history went back to an earlier turn" });
  // A fork also serves if another process claims the agent first.
  add({ ...start, action: "fork", reason: whyFork(history, isOwn) });
  return candidates;
}

function whyFork(history: History, isOwn: boolean): string {
  if (history.isSideRequest) return "a side request must not become part of the conversation";
  return isOwn ? "the conversation's agent is busy" : "the history branches off from another session";
}

function deepestOf(all: Iterable<Reached>): Reached | undefined {
  let best: Reached | undefined;
  for (const each of all) {
    if (!best || each.next > best.next || (each.next === best.next && each.shortened <= best.shortened)) best = each;
  }
  return best;
}

/** How many of the history's messages a candidate does not have to send. */
function coveredBy(candidate: Candidate | undefined): number {
  if (!candidate || candidate.plan.action === "rebuild") return 0;
  return "from" in candidate.plan ? candidate.plan.from : Number.MAX_SAFE_INTEGER;
}

function byCost(a: Candidate, b: Candidate): number {
  return (
    coveredBy(b) - coveredBy(a) ||
    PREFERENCE.indexOf(a.plan.action) - PREFERENCE.indexOf(b.plan.action) ||
    (a.shortened ?? 0) - (b.shortened ?? 0) ||
    (b.record?.seen ?? 0) - (a.record?.seen ?? 0)
  );
}
