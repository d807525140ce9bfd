import type { RunRequest } from "../../contract/ports.ts";
import { digestOf } from "../../contract/records.ts";
import type { Environment } from "../../system/paths.ts";
import { settingsFolders } from "../../trust/project-commands.ts";
import { reviewProject, warningOn } from "../../trust/trust.ts";
import { findDisabledServers } from "../shared/mcp-servers.ts";
import type { ProjectSettings } from "./protocol.ts";

/** What the engine may start for a run, and what the user is to be told of the rest. Nothing for a run with host tools. */
export function readProjectSettings(
  { cursorTools, workspace }: RunRequest,
  env: Environment,
): { settings?: ProjectSettings; warning?: string } {
  if (!cursorTools || !workspace) return {};
  const place = { workspace, project: cursorTools.project };
  const { trusted, waiting } = reviewProject(place, env);
  const textsIn = (path: string): string[] =>
    trusted.filter(({ folder }) => folder.path === path).map(({ text }) => digestOf(text));
  const trustedTexts = Object.fromEntries(settingsFolders(place).map(({ path }) => [path, textsIn(path)]));
  const settings = { trustedTexts, disabledServers: findDisabledServers(place, env) };
  return { settings, warning: waiting.length > 0 ? warningOn(waiting, place) : undefined };
}
