// All that anycursor knows about one coding tool. `setup`, `launch`, `doctor` and the HTTP server read this description.
import type { KnownClient } from "../../hosts/http/clients.ts";
import type { Environment } from "../../system/paths.ts";
import type { BaseUrl, LaunchCommand, LaunchContext, PluginLoad, PrivateServer } from "./launch.ts";
import type { PluginConfig } from "./plugin-config.ts";

interface Description extends KnownClient {
  /** Its name on our command line and in the ledger, which is also the tool's own command. */
  id: string;
  name: string;
  installCommand: string;
}

/** A tool that talks to our HTTP server. */
export interface HttpIntegration extends Description {
  kind: "http";
  /** The command that runs it against a launch's private server. */
  prepare(context: LaunchContext, server: PrivateServer): LaunchCommand | Promise<LaunchCommand>;
  /** Where the plain command sends its requests, if the user has changed that. */
  baseUrl(env: Environment, cwd: string): BaseUrl | undefined;
}

/** A tool that loads anycursor into its own process. */
export interface PluginIntegration extends Description {
  kind: "plugin";
  /** The command that runs it with anycursor loaded, whether or not it is set up. */
  prepare(context: LaunchContext, plugin: PluginLoad): LaunchCommand;
  /** Set only where a launch needs the version, since asking for it can take a second. */
  needsVersion?: true;
  /** What to do once it is set up. */
  nextStep: string;
  /** The oldest version that works, for each major version that we know. Oldest first. */
  oldestVersions: [string, ...string[]];
  updateCommand: string;
  /** The key in the tool's own sign-in. */
  storedKey(env: Environment): string | undefined;
  /** True if this version keeps its sign-in where we cannot read it, and ignores what `storedKey` finds. */
  hidesKey?(version: string | undefined): boolean;
  /** Where this version looks for plugins. The version is undefined if it cannot be told. */
  config(env: Environment, version?: string): PluginConfig;
}

export type Integration = HttpIntegration | PluginIntegration;
