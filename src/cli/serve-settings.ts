// What a server keeps from its start, so that `serve --detach` can tell whether the running one is what was asked for.
import { chooseKey } from "../registry/backends.ts";
import { digestOf } from "../contract/records.ts";
import type { ServerSettings } from "../state/servers.ts";
import type { Environment } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";

/** These are stored as digests, and never shown. */
const SECRETS = ["CURSOR_API_KEY", "token"];
/** A server follows the settings file for these, unless a variable sets them. */
const BUDGETS = { budget: "ANYCURSOR_BUDGET", paidBudget: "ANYCURSOR_PAID_BUDGET" };

export function toServerSettings(settings: Settings, env: Environment): ServerSettings {
  const followed = Object.entries(BUDGETS).flatMap(([name, variable]) => (env[variable]?.trim() ? [] : name));
  const entries = Object.entries({ ...settings, CURSOR_API_KEY: chooseKey(env) })
    .filter(([name, value]) => value !== undefined && name !== "port" && !followed.includes(name))
    .map(([name, value]) => [name, SECRETS.includes(name) ? digestOf(String(value)) : String(value)]);
  return Object.fromEntries(entries);
}

/** One line for each setting that differs. */
export function describeDifferences(running: ServerSettings, wanted: ServerSettings): string[] {
  const names = Object.keys({ ...running, ...wanted }).filter((name) => running[name] !== wanted[name]);
  return names.map((name) => {
    const absent = name in BUDGETS ? "the settings file's" : "none";
    const [there, here] = SECRETS.includes(name)
      ? [running[name] && "one", wanted[name] && (running[name] ? "another" : "one")]
      : [running[name], wanted[name]];
    return `${name}: it has ${there ?? absent}, and this command has ${here ?? absent}`;
  });
}
