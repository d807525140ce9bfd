// What the core needs from the layers around it.
import type { Card, ContentPart, ImagePart, StepRequest, Tool, Usage } from "./contract.ts";
import type { BridgeError } from "./errors.ts";

export interface ModelSelection {
  id: string;
  params: { id: string; value: string }[];
  /** The context window, in tokens. */
  window: number;
}

/** How Cursor runs its own tools, in the real workspace. */
export interface NativeTools {
  mode: "agent" | "plan";
  sandbox: boolean;
}

export interface StepOptions {
  /** For a host that can show a card only between replies: a finished card ends the step as `tool-calls`, with no call. */
  pauseAtCards?: boolean;
}

/** A request whose model has been looked up, and whose settings have been applied. */
export interface ResolvedRequest extends Omit<StepRequest, "model" | "thinking" | "cursorTools">, StepOptions {
  model: ModelSelection;
  native?: NativeTools;
}

export interface Prompt {
  text: string;
  images: ImagePart[];
}

export interface AgentAddress {
  id: string;
  /** Where the backend may keep the agent's state. It is removed together with the record. */
  home: string;
}

export interface RunRequest {
  /** Absent for a throw-away agent. With `hasHistory`, the run must fail as `agent-lost` rather than start empty. */
  agent?: AgentAddress & { hasHistory: boolean };
  prompt: Prompt;
  model: ModelSelection;
  tools: Tool[];
  instructions?: string;
  workspace?: string;
  native?: NativeTools;
  apiKey?: string;
}

/** Unless it is cancelled, a run closes with exactly one `finished` or `failed`. Its agent is free from then on. */
export type RunEvent =
  | { type: "text" | "thinking"; delta: string }
  | { type: "call-named"; id: string; name: string }
  | { type: "call"; id: string; name: string; input: unknown }
  /** A call that counts toward `calls-listed` but is not the host's to run, such as a schema look-up. */
  | { type: "call-elsewhere" }
  | { type: "calls-listed"; count: number }
  /** Comes only after that model call's tools have finished. */
  | { type: "model-call-ended"; usage: Usage }
  /** The whole run's tokens, from a backend that has no figure for each model call. */
  | { type: "run-totalled"; usage: Usage }
  | { type: "compacted" }
  /** Its id is the backend's. */
  | { type: "card"; card: Card }
  /** Something was left out, or was done outside the host. It quotes neither the user nor the model. */
  | { type: "warning"; text: string }
  /** `lateCards` are of tools that came to light only now. */
  | { type: "finished"; untakenSteers: string[]; lateCards?: Card[] }
  | { type: "failed"; error: BridgeError };

export interface ToolResult {
  content: ContentPart[];
  isError: boolean;
}

export interface Run {
  answer(callId: string, result: ToolResult): void;
  steer(text: string): void;
  /** Resolves once the agent is free. Never rejects, and is harmless on a run that is over. */
  cancel(): Promise<void>;
}

/** What a backend cannot change once an agent or a run has begun. */
export interface Constraints {
  /** A digest of what is fixed for an agent's life. A request with another one needs a new agent. */
  binding?: string;
  /** `steer` can pass a reminder, but not a message from the user. */
  deafInMidRun?: boolean;
}

export interface Backend {
  /** Without this, anything may change between sends. */
  constraintsOn?(request: Pick<ResolvedRequest, "model" | "tools" | "native" | "apiKey">): Constraints;
  start(request: RunRequest, listener: (event: RunEvent) => void): Run;
  /** Fails every run, present and future, as `closed`. */
  close(): Promise<void>;
}

export interface Identity {
  email?: string;
}

/** A backend's sign-in and list of models. No key means its own stored login. Failures are `BridgeError`s. */
export interface Accounts {
  identify(apiKey: string | undefined): Promise<Identity>;
  /** In the background, the request keeps no process alive. */
  listModels(apiKey: string | undefined, options: { background: boolean }): Promise<unknown>;
  /** Signs in with the browser, and stores the login. */
  login(onUrl: (url: string) => void): Promise<Identity>;
  /** Stores the key only if Cursor accepts it. */
  loginByKey(apiKey: string): Promise<Identity>;
  /** Resolves with whether there was a login. */
  logout(): Promise<boolean>;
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

export type LogLevel = "debug" | "info" | "warn" | "error";

/** Users' text may be logged only at `debug`. */
export type Log = (level: LogLevel, message: string, fields?: Record<string, unknown>) => void;
