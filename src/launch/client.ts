// What `anycursor launch` needs to know about a coding tool. Each file in clients/ is one such description.
import type { ModelInfo } from "../models/select.ts";

import type { Environment } from "../system/paths.ts";
import type { Program } from "../system/programs.ts";

/** The variable through which a client reads the private server's token. No config of the user's refers to it. */
export const TOKEN_VARIABLE = "ANYCURSOR_LAUNCH_TOKEN";

export interface LaunchContext {
  program: Program;
  /** The user's arguments for the client. */
  args: string[];
  env: Environment;
  cwd: string;
  /** The account's models, and the one to start on. */
  models: ModelInfo[];
  model: ModelInfo;
  /** Writes JSON to an owner-only file that lasts as long as the launch, and returns its path. */
  writeJson: (name: string, value: object) => string;
}

export interface PrivateServer {
  url: string;
  token: string;
}

export interface Plugin {
  /** The package's folder. Absent if the host's own config loads anycursor already. */
  folder?: string;
  /** The host's version, if its description asks for it and it can be told. */
  hostVersion?: string;
}

export interface Invocation {
  /** All of the arguments, the user's included. */
  args: string[];
  /** Changes to the environment. An undefined value removes the variable. */
  env?: Environment;
  /** Where the client would save a choice from its model picker. */
  pickFile?: PickFile;
}

export interface PickFile {
  path: string;
  /** The key that holds the model. A key in a nested object is a list of several names. */
  modelKey: string[];
  /** What the picker saves along with it, such as the thinking level. */
  otherKeys: string[][];
}

/** A place in the user's own config or environment that sends a client to some server. */
export interface BaseUrl {
  source: string;
  url: string;
}

interface Description {
  /** Its name after `launch`, which is also its command. */
  id: string;
  name: string;
  installCommand: string;
}

/** A client that talks to a private server. */
export interface HttpClient extends Description {
  kind: "http";
  prepare(context: LaunchContext, server: PrivateServer): Invocation | Promise<Invocation>;
  /** Where the plain command sends its requests, if the user has changed that. */
  baseUrl(env: Environment, cwd: string): BaseUrl | undefined;
}

/** A host that loads anycursor into its own process. `setup` knows it by the same id. */
export interface PluginClient extends Description {
  kind: "plugin";
  /** Set only where it is needed, since asking for the version can take a second. */
  needsVersion?: true;
  prepare(context: LaunchContext, plugin: Plugin): Invocation;
}

export type Client = HttpClient | PluginClient;

/** The variables that keep a client from handing its requests for our server, token included, to the user's proxy. */
export function proxyExceptions(env: Environment): Environment {
  if (!Object.entries(env).some(([name, value]) => value && /^(https?|all)_proxy$/i.test(name))) return {};
  const withLoopback = (list = ""): string =>
    list.trim() === "*" || list.split(",").includes("127.0.0.1") ? list : `${list}${list && ","}127.0.0.1`;
  return { NO_PROXY: withLoopback(env.NO_PROXY ?? env.no_proxy), no_proxy: withLoopback(env.no_proxy ?? env.NO_PROXY) };
}
