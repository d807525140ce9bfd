// This is apart from bridge.ts so that a user's compiler reads none of our internal types, which need Node's typings.
import type { StepResult } from "./contract/fold.ts";
import type { StepEvent, StepRequest } from "./contract/step.ts";
import type { ModelInfo } from "./models/select.ts";

export interface Bridge {
  /** Sends the whole history and streams the reply. Run its tool calls, append the results, and call again. */
  step(request: StepRequest, signal?: AbortSignal): AsyncIterable<StepEvent>;
  /** The same step, read to its end. Rejects with a `BridgeError` if it fails. */
  complete(request: StepRequest, signal?: AbortSignal): Promise<StepResult>;
  /** Starts the engine ahead of the first step, which then takes about a second less. It keeps no process alive. */
  warmUp(apiKey?: string): void;
  /** The account's models as last fetched, else the shipped list. It never waits for the network. */
  models(): ModelInfo[];
  /** Says that the session's turn is over, so a run that waits for tool results can stop. The session can go on. */
  release(sessionId: string): Promise<void>;
  /** Deletes what is stored for a session. */
  forget(sessionId: string): Promise<void>;
  /** Stops every run, and every child process. */
  close(): Promise<void>;
}
