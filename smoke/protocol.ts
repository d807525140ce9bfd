// What the controller and a target say to each other, as one line of JSON each.

export const SIZE = { cols: 110, rows: 44 };

/** The files that a target is sent: base64 by relative path. */
export type Kit = Record<string, string>;

export interface Order {
  scene: string;
  /** Sent through the pipe, so that it is in no command line. */
  key: string;
  live: boolean;
}

export interface Machine {
  platform: string;
  arch: string;
  node: string;
}

export interface Recording {
  /** All that the program wrote to its terminal. */
  ansi: string;
  /** For each step that was reached, the length of the stream when it ended. */
  marks: number[];
  /** What a screen cannot show, such as a bad exit code. */
  problem?: string;
}

export type Reply =
  | { type: "installed"; machine: Machine }
  | { type: "recorded"; recording: Recording }
  | { type: "failed"; problem: string };

/** Starts each reply, since a remote shell's start-up files may print lines of their own. */
export const REPLY_PREFIX = "anycursor-smoke:";

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
