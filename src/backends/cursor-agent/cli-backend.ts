import { z } from "zod";
import { BridgeError } from "../../contract/errors.ts";
import { digestOf } from "../../contract/records.ts";
import type { Accounts, Identity } from "../../contract/accounts.ts";
import type { Backend, Constraints, ResolvedRequest, Run, RunEvent, RunRequest } from "../../contract/ports.ts";
import type { Child } from "../../system/child.ts";
import { parseJson } from "../../system/files.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import { notSignedInToCli } from "../shared/classify.ts";
import { adviceFor } from "../shared/rule.ts";
import { CliFolder } from "./cli-folder.ts";
import { type CliOptions, START_LIMIT_MS, StderrBuffer, startCli } from "./cli-process.ts";
import { CliRun } from "./cli-run.ts";
import { readModels } from "./read-models.ts";
import { PLUGIN_SERVER_NAME, SERVER_NAME } from "./relay/protocol.ts";

interface CommandOptions {
  apiKey?: string;
  background?: boolean;
  /** Runs it with the user's own Cursor settings, as if they had typed it. */
  asUser?: boolean;
  limitMs?: number;
  signal?: AbortSignal;
  onLine?: (line: string) => void;
}

const LOGIN_LIMIT_MS = 10 * 60_000;
const status = z.object({ isAuthenticated: z.boolean() });

/** Runs Cursor's CLI, `cursor-agent`: a process for each run, and for each question about the account. */
export class CliBackend implements Backend, Accounts {
  readonly #options: CliOptions;
  readonly #runs = new Set<CliRun>();
  readonly #commands = new Set<Child>();
  #closed = false;

  constructor(options: CliOptions) {
    this.#options = options;
  }

  /**
   * A chat is resumed only with the same model and tools, descriptions included, since hosts list their subagents
   * there. The digest is stored, so a change to what goes into it would rebuild every stored conversation.
   */
  constraintsOn(request: Omit<ResolvedRequest, "messages">): Constraints {
    const { model, tools = [], cursorTools } = request;
    const sorted = tools.toSorted((a, b) => a.name.localeCompare(b.name));
    return {
      binding: digestOf(JSON.stringify([cursorTools ? "cli-native" : "cli", model.id, model.params, sorted])),
      canSteer: false,
      advice: adviceFor(request, cursorTools ? PLUGIN_SERVER_NAME : SERVER_NAME),
    };
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    const run = new CliRun(this.#options, request, listener);
    this.#runs.add(run);
    void run.over.then(() => this.#runs.delete(run));
    if (this.#closed) run.fail(new BridgeError("closed"));
    return run;
  }

  async identify(apiKey: string | undefined, signal?: AbortSignal): Promise<Identity> {
    if (!apiKey && !(await this.#hasLogin(signal))) throw notSignedInToCli();
    // `status` knows nothing of a key, and reports a login that a locked keychain makes useless.
    await this.#ask(["models"], { apiKey, signal });
    return {};
  }

  async listModels(
    apiKey: string | undefined,
    options: { background: boolean; signal?: AbortSignal },
  ): Promise<unknown> {
    const output = await this.#ask(["models"], { apiKey, ...options });
    if (!output.some((line) => /no models available/i.test(line))) return readModels(output);
    const remedy = "Run `cursor-agent login`, or check your plan in Cursor's dashboard.";
    throw new BridgeError("access-denied", "its CLI lists no models", { remedy });
  }

  async login(onUrl: (url: string) => void, signal?: AbortSignal): Promise<Identity> {
    let url: string | undefined;
    const onLine = (line: string): void => {
      if (url) return;
      url = /https?:\/\/\S+/.exec(withoutControlCodes(line))?.[0];
      if (url) onUrl(url);
    };
    await this.#ask(["login"], { asUser: true, limitMs: LOGIN_LIMIT_MS, onLine, signal }).catch(
      (error: BridgeError) => {
        if (signal?.aborted || error.code === "cli-unusable" || error.code === "closed") throw error;
        throw new BridgeError("login-failed", error.problem, { cause: error });
      },
    );
    return {};
  }

  loginByKey(): Promise<Identity> {
    const remedy = "Put the key in CURSOR_API_KEY, or leave out --key to use the browser.";
    return Promise.reject(new BridgeError("invalid-request", "Cursor's CLI cannot store a key", { remedy }));
  }

  async logout(): Promise<boolean> {
    const hadLogin = await this.#hasLogin();
    if (hadLogin) await this.#ask(["logout"], { asUser: true });
    return hadLogin;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const run of this.#runs) run.fail(new BridgeError("closed"));
    await Promise.all([
      ...[...this.#runs].map((run) => run.over),
      ...[...this.#commands].map((command) => command.stop()),
    ]);
  }

  async #hasLogin(signal?: AbortSignal): Promise<boolean> {
    const lines: string[] = [];
    let failure: unknown = new BridgeError("cli-unusable", "its `status` cannot be read");
    try {
      await this.#ask(["status", "--format", "json"], { signal, onLine: (line) => lines.push(line) });
    } catch (error) {
      // Being signed out may come with a failing exit code, so the output counts either way.
      failure = error;
    }
    const answer = status.safeParse(parseJson(/\{.*\}/s.exec(lines.join("\n"))?.[0] ?? "")).data;
    if (!answer) throw failure;
    return answer.isAuthenticated;
  }

  /** Runs a command to its end, and resolves with the lines of its output. */
  async #ask(args: string[], options: CommandOptions): Promise<string[]> {
    const { apiKey, background = false, limitMs = START_LIMIT_MS, signal } = options;
    if (this.#closed) throw new BridgeError("closed");
    signal?.throwIfAborted();
    const folder = new CliFolder(this.#options);
    const stderr = new StderrBuffer(this.#options, apiKey);
    const output: string[] = [];
    try {
      const command = startCli(this.#options, folder.prepareCommand(args, options), (line, stream) => {
        if (stream === "stdout") output.push(line);
        stderr.add(line);
        options.onLine?.(line);
      });
      command.keepHostAlive(!background);
      const deadline = AbortSignal.timeout(limitMs);
      const stop = (): void => void command.stop();
      for (const cause of [deadline, signal]) cause?.addEventListener("abort", stop);
      this.#commands.add(command);
      const exit = await command.exited;
      this.#commands.delete(command);
      for (const cause of [deadline, signal]) cause?.removeEventListener("abort", stop);
      if (exit.code === 0) return output;
      signal?.throwIfAborted();
      if (this.#closed) throw new BridgeError("closed");
      throw deadline.aborted ? new BridgeError("stalled") : stderr.toError(exit);
    } finally {
      folder.release();
    }
  }
}
