// Whether a tool that takes plugins is installed, and whether its version can work.
import { existsSync } from "node:fs";
import type { Environment } from "../../system/paths.ts";
import { findProgram, readVersion } from "../../system/programs.ts";
import type { Finding } from "./finding.ts";
import type { PluginIntegration } from "./integration.ts";

/** A host's desktop app or editor extension has a config folder, but puts no command on PATH. */
export function isInstalled(host: PluginIntegration, env: Environment): boolean {
  return existsSync(host.config(env).folder) || findProgram(host.id, env) !== undefined;
}

export async function findVersion(host: PluginIntegration, env: Environment): Promise<string | undefined> {
  const program = findProgram(host.id, env);
  return program === undefined ? undefined : readVersion(program, env);
}

/** Undefined if this version is known to work. */
export function versionProblem(host: PluginIntegration, version: string | undefined): Required<Finding> | undefined {
  const { id, name, oldestVersions, updateCommand } = host;
  if (version === undefined) {
    const detail = `${name}'s version cannot be told, since "${id} --version" does not give it`;
    return { status: "warning", detail, remedy: `Make sure that it is at least ${oldestVersions.join(" or ")}.` };
  }
  const oldest = oldestVersions.find((known) => majorOf(known) >= majorOf(version));
  if (oldest === undefined) {
    const detail = `${name} ${version} is newer than this anycursor knows, and may not load it`;
    return { status: "warning", detail, remedy: "If Cursor's models are missing there, update anycursor." };
  }
  if (version.localeCompare(oldest, "en", { numeric: true }) >= 0) return undefined;
  const detail = `${name} ${version} is too old for anycursor, which needs ${oldest} or later`;
  return { status: "failed", detail, remedy: `Update it, for example with: ${updateCommand}` };
}

const majorOf = (version: string): number => Number.parseInt(version, 10);
