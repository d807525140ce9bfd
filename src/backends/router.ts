import type { Accounts, Identity } from "../contract/accounts.ts";
import type { Backend, Constraints, Log, Run, RunEvent, RunRequest, StoppedTurn } from "../contract/ports.ts";
import type { AgentAddress } from "../contract/records.ts";
import type { Environment, Paths } from "../system/paths.ts";
import type { Redactor } from "../system/redact.ts";
import type { Settings } from "../system/settings.ts";
import { CliBackend } from "./cursor-agent/cli-backend.ts";
import type { EarlyEngine } from "./early-engine.ts";
import { type BackendChoice, backendForLogin, type BackendName, chooseBackend } from "../registry/backends.ts";
import { SdkBackend } from "./sdk/sdk-backend.ts";

interface RouterOptions {
  env: Environment;
  paths: Paths;
  log: Log;
  redactor: Redactor;
  earlyEngine?: EarlyEngine;
}

/** Holds every backend, and hands each run or question to the one that its key calls for. */
export class BackendRouter implements Backend {
  readonly backendFor: BackendChoice;
  /** The backend whose login `anycursor login` and `logout` change. */
  readonly logins: Pick<Accounts, "login" | "loginByKey" | "logout">;
  readonly #sdk: SdkBackend;
  readonly #all: Record<BackendName, Backend & Accounts>;

  constructor(settings: Settings, surroundings: RouterOptions) {
    const { http1, cliPath, team } = settings;
    const options = { ...surroundings, http1, cliPath, team };
    this.#sdk = new SdkBackend(options, options.redactor, options.earlyEngine);
    this.#all = { sdk: this.#sdk, cli: new CliBackend(options) };
    this.backendFor = chooseBackend(settings, options.env);
    this.logins = this.#all[backendForLogin(settings)];
  }

  of(apiKey: string | undefined): Backend & Accounts {
    return this.#all[this.backendFor(apiKey)];
  }

  /** Makes a key for a host to store. Only the SDK can do that, and the key then serves either backend. */
  createKey(onUrl: (url: string) => void, signal?: AbortSignal): Promise<Identity & { apiKey: string }> {
    const options = { remember: false, signal };
    return this.#sdk.loginByBrowser(onUrl, options);
  }

  constraintsOn(request: Parameters<NonNullable<Backend["constraintsOn"]>>[0]): Constraints {
    return this.of(request.apiKey).constraintsOn?.(request) ?? {};
  }

  async readStoppedTurn(agent: AgentAddress, checkpoint?: string, apiKey?: string): Promise<StoppedTurn | undefined> {
    return this.of(apiKey).readStoppedTurn?.(agent, checkpoint, apiKey);
  }

  async keepCheckpoint(agent: AgentAddress, checkpoint: string, apiKey?: string): Promise<boolean> {
    return (await this.of(apiKey).keepCheckpoint?.(agent, checkpoint, apiKey)) ?? false;
  }

  start(request: RunRequest, listener: (event: RunEvent) => void): Run {
    return this.of(request.apiKey).start(request, listener);
  }

  warmUp(apiKey: string | undefined): void {
    this.of(apiKey).warmUp?.(apiKey);
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#all).map((backend) => backend.close()));
  }
}
