import { z } from "zod";
import { BridgeError } from "../../contract/errors.ts";
import { digestOf } from "../../contract/records.ts";
import type {
  Accounts,
  Backend,
  Constraints,
  Identity,
  ResolvedRequest,
  Run,
  RunEvent,
  RunRequest,
} from "../../contract/ports.ts";
import { attempt } from "../../system/files.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import { CliFolder } from "./cli-folder.ts";
import { type CliOptions, CliProcess } from "./cli-process.ts";
import { CliRun } from "./cli-run.ts";
import { Complaints, notSignedIn } from "./complaints.ts";
import { readModels } from "./read-models.ts";

interface CommandOptions {
  apiKey?: string;
  background?: boolean;
  /** Runs it with the user's own Cursor settings, as if they had typed it. */
  asUser?: boolean;
  limitMs?: number;
  onLine?: (line: string) => void;
}

const ANSWER_LIMIT_MS = 30_000;
const LOGIN_LIMIT_MS = 10 * 60_000;
const status = z.object({ isAuthenticated: z.boolean() });

/** Runs Cursor's CLI, `cursor-agent`: a process for each run, and for each question about the account. */
export class CliBackend implements Backend, Accounts {
  readonly #options: CliOptions;
  readonly #runs = new Set<CliRun>();
  readonly #commands = new Set<CliProcess>();
  #closed = false;

  constructor(options: CliOptions) {
    this.#options = options;
  }

  /** Descriptions count too: that is where hosts list their subagents. */
  constraintsOn({ model, tools = [], native }: Pick<ResolvedRequest, "model" | "tools" | "native">): Constraints {
    const sorted = tools.toSorted((a, b) => a.name.localeCompare(b.name));
    return {
      binding: digestOf(JSON.stringify([native ? "cli-native" : "cli", model.id, model.params, sorted])),
      deafInMidRun: true,
    };
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    const run = new CliRun(this.#options, request, listener);
    this.#runs.add(run);
    void run.over.then(() => this.#runs.delete(run));
    if (this.#closed) run.fail(new BridgeError("closed"));
    return run;
  }

  async identify(apiKey: string | undefined): Promise<Identity> {
    if (!apiKey && !(await this.#hasLogin())) throw notSignedIn();
    // `status` knows nothing of a key, and reports a login that a locked keychain makes useless.
    await this.#ask(["models"], { apiKey });
    return {};
  }

  async listModels(apiKey: string | undefined, { background }: { background: boolean }): Promise<unknown> {
    const output = await this.#ask(["models"], { apiKey, background });
    if (!output.some((line) => /no models available/i.test(line))) return readModels(output);
    const remedy = "Run `cursor-agent login`, or check your plan in Cursor's dashboard.";
    throw new BridgeError("access-denied", "its CLI lists no models", { remedy });
  }

  async login(onUrl: (url: string) => void): Promise<Identity> {
    let url: string | undefined;
    const onLine = (line: string): void => {
      if (url) return;
      url = /https?:\/\/\S+/.exec(withoutControlCodes(line))?.[0];
      if (url) onUrl(url);
    };
    await this.#ask(["login"], { asUser: true, limitMs: LOGIN_LIMIT_MS, onLine }).catch((error: BridgeError) => {
      if (error.code === "cli-unusable" || error.code === "closed") throw error;
      throw new BridgeError("login-failed", error.problem, { cause: error });
    });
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

  async #hasLogin(): Promise<boolean> {
    const lines: string[] = [];
    const said = (): boolean | undefined =>
      attempt(() => status.parse(JSON.parse(/\{.*\}/s.exec(lines.join("\n"))?.[0] ?? "")).isAuthenticated);
    await this.#ask(["status", "--format", "json"], { onLine: (line) => lines.push(line) }).catch(
      (error: BridgeError) => {
        // Being signed out may come with a failing exit code.
        if (said() === undefined) throw error;
      },
    );
    const answer = said();
    if (answer === undefined) throw new BridgeError("cli-unusable", "its `status` cannot be read");
    return answer;
  }

  /** Runs a command to its end, and resolves with the lines of its output. */
  async #ask(args: string[], options: CommandOptions): Promise<string[]> {
    const { apiKey, background = false, asUser, limitMs = ANSWER_LIMIT_MS } = options;
    if (this.#closed) throw new BridgeError("closed");
    const folder = new CliFolder(this.#options);
    const complaints = new Complaints(this.#options.redactor, apiKey);
    const output: string[] = [];
    const onLine = (line: string, stream: string): void => {
      if (stream === "stdout") output.push(line);
      complaints.add(line);
      options.onLine?.(line);
    };
    try {
      folder.prepare();
      const command = new CliProcess(this.#options, {
        args,
        cwd: folder.workspace,
        env: asUser ? {} : folder.env,
        attached: asUser,
        apiKey,
        onLine,
      });
      command.keepHostAlive(!background);
      this.#commands.add(command);
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        void command.stop();
      }, limitMs).unref();
      const exit = await command.exited;
      clearTimeout(timer);
      this.#commands.delete(command);
      if (exit.code === 0) return output;
      throw this.#closed || isLate ? new BridgeError(isLate ? "stalled" : "closed") : complaints.toError(exit);
    } finally {
      folder.release();
    }
  }
}
