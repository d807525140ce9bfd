// What the core needs from the layers around it.
import type { Card, ContentPart, ImagePart, StepRequest, Tool, Usage } from "./step.ts";
import type { BridgeError } from "./errors.ts";
import type { AgentAddress } from "./records.ts";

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

export type LogLevel = "debug" | "info" | "warn" | "error";

/** Users' text may be logged only at `debug`. */
export type Log = (level: LogLevel, message: string, fields?: Record<string, unknown>) => void;
