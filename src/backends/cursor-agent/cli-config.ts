// The configuration that the CLI gets in place of the user's own, which it would otherwise rewrite at every run.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { accountName } from "../../models/catalog-cache.ts";
import { readStored, type StoredFormat, writeStored } from "../../state/files.ts";
import { attempt, isObject, readJson, removeIfPossible, writeInPrivateFolder } from "../../system/files.ts";
import { homeOf } from "../../system/paths.ts";
import type { CliOptions } from "./cli-process.ts";

const CONFIG_FILE = "cli-config.json";
const FEATURE_FLAGS_FILE = "statsig-cache.json";

/**
 * What the CLI fetches when it finds its config folder empty, which is reported to take up to half a minute. Each
 * agent has a folder of its own, so this is kept for each account and put into every one of them.
 */
interface StartupCache {
  /** Who is signed in, and to which team. It holds no token. */
  authInfo?: Record<string, unknown>;
  /** The text of the CLI's file. */
  featureFlags?: string;
}

const STARTUP_FORMAT: StoredFormat<StartupCache> = {
  version: 1,
  parse: ({ authInfo, featureFlags }) =>
    isObject(authInfo) && typeof featureFlags === "string" ? { authInfo, featureFlags } : undefined,
};

export class CliConfig {
  /** The user's own `cli-config.json`. It is empty if they have none. */
  readonly ofUser: Record<string, unknown>;
  readonly #options: CliOptions;
  readonly #folder: string;
  readonly #cachePath: string;
  readonly #cached: StartupCache;

  constructor(options: CliOptions, folder: string, apiKey: string | undefined) {
    const { env, paths, team } = options;
    const userFolders = env.CURSOR_CONFIG_DIR
      ? [env.CURSOR_CONFIG_DIR]
      : [...(env.XDG_CONFIG_HOME ? [join(env.XDG_CONFIG_HOME, "cursor")] : []), join(homeOf(env), ".cursor")];
    this.ofUser = userFolders.map((path) => readJson(join(path, CONFIG_FILE))).find(isObject) ?? {};
    this.#options = options;
    this.#folder = folder;
    // It lies beside the account's list of models, and so is pruned with it and dropped with it at a new login.
    this.#cachePath = join(paths.catalogs, `cli-${accountName(apiKey, team)}.startup`);
    this.#cached = readStored(this.#cachePath, STARTUP_FORMAT).value ?? {
      featureFlags: userFolders.map(readFeatureFlags).find(Boolean),
    };
  }

  /** The user's own `maxMode` is not carried over, because it would make every model cost more without a word. */
  write(toolConfig: Record<string, unknown>, maxMode = false): void {
    const { http1, team } = this.#options;
    const { authInfo: ownAuthInfo, channel, network } = this.ofUser;
    const authInfo = isObject(ownAuthInfo) ? ownAuthInfo : this.#cached.authInfo;
    const config = {
      version: 1,
      // Without this key the CLI takes the file for damaged, and falls back to its default permissions.
      editor: { vimMode: false },
      ...toolConfig,
      maxMode,
      channel,
      authInfo: team ? { ...authInfo, activeTeamId: team } : authInfo,
      network: { useHttp1ForAgent: http1 || (isObject(network) && network.useHttp1ForAgent === true) },
    };
    writeInPrivateFolder(join(this.#folder, CONFIG_FILE), JSON.stringify(config));
    const { featureFlags } = this.#cached;
    if (featureFlags) writeInPrivateFolder(join(this.#folder, FEATURE_FLAGS_FILE), featureFlags);
  }

  /** To be called when the CLI has exited. One that was killed may have left half a file, which is not kept. */
  keepStartupCache(): void {
    const [config, flags] = [CONFIG_FILE, FEATURE_FLAGS_FILE].map((name) => readJson(join(this.#folder, name)));
    removeIfPossible(join(this.#folder, FEATURE_FLAGS_FILE));
    if (!isObject(config) || !isObject(config.authInfo) || !isObject(flags)) return;
    const cache = { authInfo: config.authInfo, featureFlags: JSON.stringify(flags) };
    attempt(() => writeStored(this.#cachePath, STARTUP_FORMAT, cache));
  }
}

function readFeatureFlags(folder: string): string | undefined {
  return attempt(() => readFileSync(join(folder, FEATURE_FLAGS_FILE), "utf8"));
}
