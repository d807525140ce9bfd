// What is kept about each conversation between steps, and the store that keeps it.
import { hash } from "node:crypto";

/** Stored records and folder names hold these digests, so the way that they are computed must never change. */
export function digestOf(text: string): string {
  return hash("sha256", text).slice(0, 32);
}

export interface AgentAddress {
  id: string;
  /** Where the backend may keep the agent's state. It is removed together with the record. */
  home: string;
}

/** The agent that a run uses. A backend that cannot rewind is given none of the fields about checkpoints. */
export interface AgentStart extends AgentAddress {
  /** The run must fail as `agent-lost` rather than start empty. */
  hasHistory: boolean;
  /**
   * The state to start from, in place of the agent's latest. It is a checkpoint in the agent's own home for a rewind, and
   * in another agent's home for a fork. Without a checkpoint, it is the empty state.
   */
  from?: { home: string; checkpoint?: string };
  /** Keeps the agent's latest state as this checkpoint before the run starts. It is for an agent that has none yet. */
  checkpointBefore?: string;
  /** Keeps the agent's state as this checkpoint if the run finishes. */
  checkpointAfter?: string;
}

/** Enough to recognise a step's reply when the host sends it back. */
export interface ReplyMark {
  /** Ids of the calls handed to the host. With none, the reply was the run's last, unless it paused. */
  calls: string[];
  /** Ids that were announced and never called. A host may record them as failed calls. */
  abandoned: string[];
  /** Digests, any of which identifies the text, or its start if it was aborted. Empty when there was none. */
  texts: string[];
  /** It was cut off before any call. */
  aborted?: boolean;
  /** It ended at a card, and the run goes on. */
  paused?: boolean;
}

/** What an agent was given. It holds digests and ids, no text. */
export interface ConversationRecord {
  /** The host's history at the latest step: its length and digest. */
  seen: number;
  digest: string;
  /** How many of those messages the agent has for certain, because a run that held them finished. */
  kept: number;
  /** The agent began from a restated history and has not finished a run since. */
  rebuilding?: boolean;
  /** The backend's binding when the agent was made. */
  binding?: string;
  /** The latest step's reply. Absent while the step runs and after it failed. */
  reply?: ReplyMark;
}

/** The sole right, among all processes, to use an agent. No method throws: a lost record only costs a rebuild. */
export interface Claim {
  agent: AgentAddress;
  /** As read when the claim was made; absent for a new agent. */
  record?: ConversationRecord;
  save(record: ConversationRecord): void;
  release(): void;
  /** Deletes the record and the agent's state. */
  remove(): void;
}

export interface RecordStore {
  /** The usable records under a key that nobody has claimed. */
  list(key: string): { agentId: string; record: ConversationRecord }[];
  /** Undefined if someone else was quicker. */
  claim(key: string, agentId: string): Claim | undefined;
  create(key: string): Claim;
  /** Deletes everything unclaimed under a key. */
  clear(key: string): void;
}
