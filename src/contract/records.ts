// What is kept about each conversation between steps, and the store that keeps it. It is digests and ids, never text.
import { hash } from "node:crypto";

/** Stored records and folder names hold these digests, so the way that they are computed must never change. */
export function digestOf(text: string): string {
  return hash("sha256", text).slice(0, 32);
}

export function shortDigestOf(text: string): string {
  return digestOf(text).slice(0, 16);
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

/** Enough to recognise a reply when the host sends it back. */
export interface ReplyMark {
  /** Ids of the calls handed to the host. With none, the reply was the run's last, unless it paused. */
  calls: string[];
  /** Ids that were announced and never called. A host may record them as failed calls. */
  abandoned: string[];
  /** Digests, any of which identifies the text, or its start if it was aborted. Empty when there was none. */
  texts: string[];
  /** How many characters each of `texts` covers, so that the reply is still known with more text after it. */
  lengths?: number[];
  /** It was cut off before any call. */
  aborted?: boolean;
  /** It ended at a card, and the run goes on. */
  paused?: boolean;
}

/** Enough to tell whether a message is still there, was shortened by the host, or was edited. */
export type MessageMark =
  | { role: "user"; parts: string[] }
  | { role: "tool"; callId: string; digest: string }
  | ({ role: "assistant" } & ReplyMark);

/** The end of a turn. An agent's checkpoints form a tree, and the path to one spells out the history that led there. */
export interface Checkpoint {
  /** Also the backend's name for the agent's state at this point. */
  id: string;
  parent?: string;
  /** The messages between the parent's reply and this one's. */
  marks: MessageMark[];
  reply: ReplyMark;
  /** The digest of the project's folder. The same words in another project are not the same history. */
  project: string;
  binding?: string;
}

/** What an agent was last sent. */
export interface ConversationRecord {
  /** The host's history at the latest step: its length and digest. */
  seen: number;
  digest: string;
  /** How many of those messages the agent has for certain, because a run that held them finished. */
  kept: number;
  /** The agent began from a transcript and has not finished a run since. */
  rebuilding?: boolean;
  /** The backend's binding when the agent was made. */
  binding?: string;
  /** The latest step's reply. Absent while the step runs and after it failed. */
  reply?: ReplyMark;
  /** The latest checkpoint on the agent's present branch. */
  checkpoint?: string;
  /** While a turn is unfinished: the messages since that checkpoint's reply, and the digest of the project's folder. */
  unfinished?: { marks: MessageMark[]; project: string };
  /** The agent was to go back to that checkpoint, and nothing has shown yet that it did. It may still hold undone turns. */
  rewinding?: boolean;
  /** One of Cursor's own tools may have changed something in the unfinished turn. */
  changedThings?: boolean;
}

/** The sole right, among all processes, to use an agent. No method throws: a lost record only costs a rebuild. */
export interface Claim {
  agent: AgentAddress;
  /** As read when the claim was made; absent for a new agent. */
  record?: ConversationRecord;
  save(record: ConversationRecord): void;
  addCheckpoints(checkpoints: Checkpoint[]): void;
  /** Lets `RecordStore.search` find the agent by any of these digests. */
  index(terms: string[]): void;
  release(): void;
  /** Deletes the record, the checkpoints and the agent's state. */
  remove(): void;
}

export interface StoredAgent extends AgentAddress {
  key: string;
  /** Absent while the agent is claimed. Its checkpoints never change, so it can be forked even then. */
  record?: ConversationRecord;
}

export interface RecordStore {
  /** The usable agents under a key, the one that was used last first. */
  list(key: string): StoredAgent[];
  /** The usable agents under any key that were indexed by this digest, or the latest of them if there are many. */
  search(term: string): StoredAgent[];
  /** Oldest first, so a parent comes before its children. */
  checkpointsOf(agent: AgentAddress): Checkpoint[];
  /** Undefined if someone else was quicker. */
  claim(key: string, agentId: string): Claim | undefined;
  create(key: string): Claim;
  /** Deletes everything unclaimed under a key. */
  clear(key: string): void;
}
