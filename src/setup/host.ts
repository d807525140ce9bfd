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

export interface Change {
  before: JsoncFile;
  after: Jsonc;
  /** The top-level list that is edited. A diff shows no value outside it. */
  key: string;
}

/** A tool that `setup` can wire and `doctor` can check. A file that it cannot use is a thrown `ConfigError`. */
export interface Host {
  /** As typed on the command line. */
  id: string;
  name: string;
  /** What to do once it is wired. */
  nextStep: string;
  isInstalled(env: Environment): boolean;
  /** The key in the host's own sign-in. */
  storedKey(env: Environment): string | undefined;
  /** What would make the host load this installation. Nothing is written. */
  wire(surroundings: Surroundings): Change[];
  unwire(surroundings: Surroundings): Change[];
  /** Whether the host loads this installation. */
  wiring(surroundings: Surroundings): Finding;
  /** What would get in the way even then, such as another Cursor plugin. */
  obstacles(surroundings: Surroundings): Finding[];
}
