// How a host is described to `setup` and `doctor`. The description holds facts only: plugin-list.ts does the work.
import type { Jsonc, JsoncFile } from "../system/jsonc.ts";
import type { Environment } from "../system/paths.ts";

/** Where a command runs. */
export interface Surroundings {
  env: Environment;
  cwd: string;
  /** The package's folder. */
  installation: string;
}

export interface Finding {
  status: "ok" | "warning" | "failed" | "skipped";
  detail: string;
  /** Every warning and failure has one. */
  remedy?: string;
}

export interface Host {
  /** As typed on the command line. It is also the name of the host's own command. */
  id: string;
  name: string;
  /** What to do once it is set up. */
  nextStep: string;
  /** The oldest version that works, for each major version that we know. Oldest first. */
  oldestVersions: [string, ...string[]];
  updateCommand: string;
  /** The key in the host's own sign-in. */
  storedKey(env: Environment): string | undefined;
  /** True if this version keeps its sign-in where we cannot read it, and ignores what `storedKey` finds. */
  hidesKey?(version: string | undefined): boolean;
  /** Where this version of the host looks for plugins. The version is undefined if it cannot be told. */
  config(env: Environment, version?: string): HostConfig;
}

/** A file that cannot be used is a thrown `ConfigError`. */
export interface HostConfig {
  /** What the host calls a thing like anycursor. */
  noun: "plugin" | "package";
  /** The top-level keys that hold a list of them. A file that has none gets the first. */
  keys: [string, ...string[]];
  folder: string;
  /** The names of the user's own files in that folder, in the order in which the host reads them. */
  fileNames: string[];
  /** Whether a later file's list replaces an earlier one's, rather than adding to it. */
  listsOverride: boolean;
  /** The file to make if there is none, and what it starts as. */
  newFile: { name: string; text: string };
  /** The further files that the host would read in this folder. Their plugins add to the user's own. */
  projectPaths(cwd: string): string[];
  read(path: string): JsoncFile;
  /** What one item of a list refers to. Undefined if the host would ignore the item. */
  identify(item: unknown, file: Jsonc): Plugin | undefined;
  /** How a list names the package in this folder. */
  spell(installation: string): string;
  /** Completes the advice on another Cursor plugin. */
  howToRemove: string;
  /** How bad a project's file is that cannot be read. Some hosts refuse to start, and some ignore it. */
  brokenProjectFile: "failed" | "warning";
  /** What else in these files would keep Cursor's models from the user. */
  obstacles?(files: Jsonc[]): Finding[];
}

export interface Plugin {
  /** The package's name where it can be told, else the file's. It holds no part of a URL that may be secret. */
  name: string;
  /** Where the package is, if it exists. */
  folder?: string;
  /** The item also holds the user's options, which must survive a change of its path. */
  hasOptions?: boolean;
  /** Why the host does not load it, in words that follow "anycursor is". */
  notLoaded?: string;
}
