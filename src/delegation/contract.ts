import type { StepEvent, StepRequest, Usage } from "../contract/step.ts";
import type { ErrorCode } from "../contract/errors.ts";
import type { Environment } from "../system/paths.ts";

export const MODES = ["agent", "plan"] as const;
export type Mode = (typeof MODES)[number];

/** What a call will do, once a follow-up has taken its defaults from the call before. */
export interface Job {
  task: string;
  model?: string;
  mode: Mode;
  isolate: boolean;
}

/** What a host or a command lends to a delegation. */
export interface Front {
  env: Environment;
  folder: string;
  signal: AbortSignal;
  step(request: StepRequest, signal: AbortSignal): AsyncIterable<StepEvent>;
  /** Refuses by rejecting. */
  approve?(job: Job): Promise<void>;
  /** Gets one line at a time, free of control codes. */
  progress(line: string): void;
}

export interface ChangedFile {
  /** Relative to the folder that the task was given in. */
  path: string;
  status: "added" | "modified" | "deleted";
}

export interface Changes {
  /** Absent if they could not be determined. */
  files?: ChangedFile[];
  /** An isolated task's changes, if it has any: a file for `git apply`, and the folder to run that in. */
  patch?: { file: string; root: string };
}

/** Public, as `--json` and as MCP's structured content. */
export interface Outcome extends Changes {
  status: "completed" | "failed" | "cancelled";
  handle: string;
  report: string;
  usage?: Usage;
  error?: { code: ErrorCode; message: string };
}

/** Where Cursor works during one call. */
export interface Workplace {
  folder: string;
  /** What Cursor has to know about it. */
  advice?: string;
  /** Collects the changes, and clears up. */
  leave(): Promise<Changes>;
}
