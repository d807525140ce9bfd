// Starts Cursor's CLI, and explains why it failed.
import { BridgeError } from "../../contract/errors.ts";
import type { Log } from "../../contract/ports.ts";
import { Child, type Exit } from "../../system/child.ts";
import type { Environment, Paths } from "../../system/paths.ts";
import type { Redactor } from "../../system/redact.ts";
import { classifyFailure, type FailureContext, toDetail } from "../shared/classify.ts";
import { admitKey, remedyForRejectedKey } from "../shared/key.ts";
import { onLines } from "../shared/lines.ts";
import { findCli } from "../../registry/find-cli.ts";

export interface CliOptions {
  env: Environment;
  paths: Paths;
  log: Log;
  redactor: Redactor;
  http1: boolean;
  cliPath?: string;
  team?: number;
}

export interface CliInvocation {
  args: string[];
  cwd: string;
  env?: Environment;
  apiKey?: string;
  input?: string;
  /** Leaves it in our process group, so that Ctrl+C reaches it and a browser that it opens outlives it. */
  attached?: boolean;
}

/** How long the CLI may take to say its first word. A start with nothing cached is reported to take up to 34 s. */
export const START_LIMIT_MS = 60_000;

export function startCli(
  options: CliOptions,
  { args, cwd, env, apiKey, input = "", attached }: CliInvocation,
  onLine: (line: string, stream: "stdout" | "stderr") => void,
): Child {
  const program = findCli(options.cliPath, options.env);
  if (!program) throw notFound(options.cliPath);
  admitKey(apiKey, options.redactor);
  // CURSOR_AUTH_TOKEN is one more way in which users sign the CLI in.
  const signIn = apiKey ? { CURSOR_API_KEY: apiKey } : { CURSOR_AUTH_TOKEN: options.env.CURSOR_AUTH_TOKEN };
  options.redactor.add(signIn.CURSOR_AUTH_TOKEN);
  const extraEnv = { PWD: cwd, NO_COLOR: "1", ...signIn, ...env };
  const child = new Child(program.command, [...program.args, ...args], { cwd, env: options.env, extraEnv, attached });
  options.log("info", "cli started", { cli: child.pid, args });
  child.stdin.end(input);
  for (const stream of ["stdout", "stderr"] as const) onLines(child[stream], (line) => onLine(line, stream));
  return child;
}

function notFound(cliPath: string | undefined): BridgeError {
  const detail = cliPath ? `there is no program at ${cliPath}` : "cursor-agent is not on PATH";
  const remedy = `${cliPath ? "Correct" : "Install it from cursor.com/cli, or set"} \`cliPath\`. To use the SDK instead, run \`anycursor login\` with \`backend\` set to \`auto\`.`;
  return new BridgeError("cli-unusable", detail, { remedy });
}

const KEPT_LINES = 20;
const LONGEST_LINE = 2000;
const TRUST_QUESTION = /workspace trust required/i;

/** The CLI has no error event. It explains a failure in plain text, which older versions print on stdout. */
export class StderrBuffer {
  /** True once the CLI has asked a question. It may then wait for ever for the answer. */
  isWaitingForInput = false;
  readonly #lines: string[] = [];
  readonly #context: FailureContext;

  constructor({ env, redactor }: Pick<CliOptions, "env" | "redactor">, apiKey: string | undefined) {
    const keyRemedy = remedyForRejectedKey(apiKey, env);
    this.#context = { backend: "cli", hasKey: apiKey !== undefined, keyRemedy, redactor };
  }

  add(line: string): void {
    if (!line.trim()) return;
    this.isWaitingForInput ||= TRUST_QUESTION.test(line);
    this.#lines.push(this.#context.redactor.redactStart(line, LONGEST_LINE));
    if (this.#lines.length > KEPT_LINES) this.#lines.shift();
  }

  /** Without an exit, the failure is one that the CLI reported while it ran. */
  toError(exit?: Exit): BridgeError {
    if (exit?.spawnError) return new BridgeError("cli-unusable", toDetail(exit.status, this.#context.redactor));
    const message = this.#lines.join("\n");
    // What a process said before it was killed is not why it was.
    if (exit && (exit.code === null || !message)) return new BridgeError("cli-stopped", exit.status);
    return classifyFailure({ message, fallback: exit?.code === 0 ? "cli-stopped" : undefined }, this.#context);
  }
}
