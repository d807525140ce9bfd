// Puts anycursor into pi's personal package list, as `pi install` would, and takes it out again.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../system/files.ts";
import { ConfigError, type Jsonc, type JsoncFile } from "../system/jsonc.ts";
import { appendItem, removeIfEmpty } from "../system/jsonc-list.ts";
import type { Environment } from "../system/paths.ts";
import type { Change, Finding, Host, Surroundings } from "./host.ts";
import { changed, describeStranger, isOnPath, isOurs, loads, rivalsAmong, without } from "./plugin-list.ts";
import { agentFolder, readStoredKey } from "../hosts/pi/stored-key.ts";
import { entriesOf, PACKAGES, readSettings } from "./pi-entries.ts";

const RUN_SETUP = "Run anycursor setup pi.";

export const pi: Host = {
  id: "pi",
  name: "pi",
  nextStep: "Start pi, sign in with /login cursor if you have not, and pick a Cursor model with /model.",
  isInstalled: (env) => existsSync(agentFolder(env)) || isOnPath("pi", env),
  storedKey: readStoredKey,
  wire,
  unwire,
  wiring,
  obstacles,
};

const personal = (env: Environment): JsoncFile => readSettings(agentFolder(env));
const project = (cwd: string): JsoncFile => readSettings(join(cwd, ".pi"));

function wire({ env, installation }: Surroundings): Change[] {
  const file = personal(env);
  const ours = entriesOf(file, env).filter(isOurs);
  const kept = ours.find((entry) => loads(entry, installation) && !entry.isSwitchedOff);
  const others = ours.filter((entry) => entry !== kept);
  return changed(file, PACKAGES, without(kept ? file : appendItem(file, PACKAGES, installation), PACKAGES, others));
}

function unwire({ env }: Surroundings): Change[] {
  const file = personal(env);
  const ours = entriesOf(file, env).filter(isOurs);
  return ours.length > 0 ? changed(file, PACKAGES, removeIfEmpty(without(file, PACKAGES, ours), PACKAGES)) : [];
}

function wiring({ env, cwd, installation }: Surroundings): Finding {
  const main = personal(env);
  const failed = (detail: string): Finding => ({ status: "failed", detail, remedy: RUN_SETUP });
  const ours = entriesOf(main, env).filter(isOurs);
  const stranger = describeStranger(ours, installation);
  if (stranger) return failed(`${main.path} names ${stranger}`);
  const loadsUs = (file: Jsonc): boolean =>
    entriesOf(file, env).some((entry) => loads(entry, installation) && !entry.isSwitchedOff);
  // A project's file that cannot be read is reported among the obstacles.
  const wired = [main, attempt(() => project(cwd))].find((file) => file && attempt(() => loadsUs(file)));
  if (wired) return { status: "ok", detail: `${wired.path} loads this installation` };
  return failed(`anycursor is ${ours.length > 0 ? "switched off" : "not among the packages"} in ${main.path}`);
}

function obstacles(surroundings: Surroundings): Finding[] {
  const rivals = rivalsIn(personal(surroundings.env), surroundings, false);
  try {
    return [...rivals, ...rivalsIn(project(surroundings.cwd), surroundings, true)];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return [...rivals, { status: "warning", detail: error.message, remedy: error.remedy }];
  }
}

function rivalsIn(file: Jsonc, { env, installation }: Surroundings, isProjects: boolean): Finding[] {
  const active = entriesOf(file, env).filter((entry) => !entry.isSwitchedOff);
  const howToRemove = "Take it out with pi remove";
  return rivalsAmong(active, { path: file.path, installation, isProjects, noun: "package", howToRemove });
}
