// What is kept about each conversation between steps, and the store that keeps it. Messages are kept as digests and ids.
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
  /** Keeps the agent's latest state as this checkpoint before the run starts. It is for a state that no finished run has named. */
  checkpointBefore?: string;
  /** Keeps the agent's state as this checkpoint if the run finishes. */
  checkpointAfter?: string;
}

/** A reply with fewer characters than this may well be given to another conversation too. */
export const LONG_REPLY = 64;

/** Enough to recognise a reply when the host sends it back. */
export interface ReplyMark {
  /** Ids of the calls handed to the host. */
  calls: string[];
  /** For each of those calls, the digest of each argument by its name. The first two releases did not keep these. */
  inputs?: Record<string, string>[];
  /** For each of those calls, the backend's id. Absent for a reply that this agent was only told about. */
  backendIds?: string[];
  /** Ids that were announced and never called. A host may record them as failed calls. */
  abandoned: string[];
  /** Digests, any of which identifies the text, or its start if it was aborted. Empty when there was none. */
  texts: string[];
  /** How many characters each of `texts` covers, so that the reply is still known with more text after it. */
  lengths?: number[];
}

/** Enough to tell whether a message is still there, and what has come or gone. */
export type MessageMark =
  /** `parts` has a digest for each line and image, or with `isByPart` for each whole part, as the second release kept them. */
  | { role: "user"; parts: string[]; isByPart?: boolean }
  | { role: "tool"; callId: string; digest: string }
  | ({ role: "assistant" } & ReplyMark);

/** What an agent was sent beside the messages of a history, as digests. */
export interface Extras {
  /** The host's reminders. Unknown, and so absent, for what the first two releases stored. */
  reminders?: string[];
  /** Our notes on what the host had changed in earlier messages. */
  amendments?: string[];
}

/** What a record and each checkpoint say about the conversation as a whole. */
export interface Traits {
  /** The digest of the project's folder. The same words in another project are not the same history. */
  project: string;
  /** The digest of the host's name for this one history, if it gave one. */
  thread?: string;
  /** The backend's binding when the agent was made. */
  binding?: string;
  /** The briefing that the agent's rule was made from. Absent if the first two releases made the agent. */
  rule?: string;
  /** By its shape, how many times running the host has dropped a note that it had not marked as one. */
  habits?: Record<string, number>;
}

/** The end of a turn. An agent's checkpoints form a tree, and the path to one spells out the history that led there. */
export interface Checkpoint extends Traits, Extras {
  /** Also the backend's name for the agent's state at this point. */
  id: string;
  parent?: string;
  /** The messages between the parent's reply and this one's. */
  marks: MessageMark[];
  reply: ReplyMark;
  /** The run was stopped here, and not finished. Its reply is the calls that were still open, or else empty. */
  isStop?: boolean;
  /** The briefings, by id, of which the model knows one. There are several after a compaction, which may drop our notes. */
  known: string[];
}

/** The id that stands for instructions and tools of which no copy was kept. */
export const UNKNOWN_BRIEFING = "";

/** What one step sent to Cursor. Finding it in a stopped run's state shows how far that run had got. */
export interface Delivery extends Extras {
  /** How many of the turn's marks had been sent once this was. */
  marks: number;
  /** The digest of the prompt that started a run, or of a steer into one. */
  prompt?: string;
  steer?: string;
  /** The ids of the calls that it answered. */
  results?: string[];
  known: string[];
}

/** All that an agent was sent since its last run that finished. */
export interface OpenTurn {
  /** The checkpoint that it started from, how many of the history's messages that covers, and what its model knew. */
  checkpoint?: string;
  kept: number;
  known: string[];
  /**
   * With `transcript`, the agent is new and was sent the whole history. With `rewind`, it was to go back to that
   * checkpoint, and nothing has shown yet that it did, so it may still hold turns that were undone.
   */
  start: "latest" | "transcript" | "rewind";
  /** The messages since that checkpoint's reply. Absent if the first release stored the turn. */
  marks?: MessageMark[];
  deliveries: Delivery[];
  /** Cursor has shown that it took the first delivery, so what it has stored belongs to this turn. */
  wasAccepted?: boolean;
  /** One of Cursor's own tools may have changed something. */
  changedThings?: boolean;
}

export type AgentState =
  /** The last run finished. An agent that the first release stored has no checkpoint yet. */
  | { state: "idle"; reply: ReplyMark; checkpoint?: string; known: string[] }
  /** A step is under way, or it failed. */
  | { state: "running"; turn: OpenTurn }
  /** The latest reply ended in calls, ended at a card while the run goes on, or was cut off before any call. */
  | { state: "called" | "paused" | "aborted"; turn: OpenTurn; reply: ReplyMark };

/** What an agent was last sent. `seen` and `digest` are the length and digest of the host's history at the latest step. */
export type ConversationRecord = Traits & { seen: number; digest: string } & AgentState;

export type OpenRecord = Extract<ConversationRecord, { turn: OpenTurn }>;

/** The sole right, among all processes, to use an agent. No method throws: a lost record only costs a rebuild. */
export interface Claim {
  agent: AgentAddress;
  /** As read when the claim was made; absent for a new agent. */
  record?: ConversationRecord;
  save(record: ConversationRecord): void;
  addCheckpoints(checkpoints: Checkpoint[]): void;
  /** Keeps a part of a briefing, which a later change is compared with. */
  keepText(digest: string, text: string): void;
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
  /** What `Claim.keepText` kept. */
  textOf(agent: AgentAddress, digest: string): string | undefined;
  /** Undefined if someone else was quicker. */
  claim(key: string, agentId: string): Claim | undefined;
  create(key: string): Claim;
  /** Deletes everything unclaimed under a key. */
  clear(key: string): void;
}
