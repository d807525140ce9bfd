// Where the engine's traffic goes: Cursor's address, and the proxy that the environment names for it.
import type { Environment } from "../../../system/paths.ts";

/** Where the SDK sends its runs, spelled as the SDK spells it. The SDK has no public way to ask. */
export const BACKEND_URL = (process.env.CURSOR_BACKEND_URL ?? "https://api2.cursor.sh").replace(/\/+$/, "");

/** A variable as the user set it. Its value is checked on use, so that a bad one fails a run and not the engine. */
export interface ProxySetting {
  variable: string;
  value: string;
}

/** Gives the proxy for a target, or nothing where the connection is to be direct. */
export type ProxyRules = (target: URL) => ProxySetting | undefined;

/** Gives nothing if no proxy is set. */
export function readProxyRules(env: Environment): ProxyRules | undefined {
  const secure = readVariable(env, "https_proxy");
  const plain = readVariable(env, "http_proxy");
  if (!secure && !plain) return undefined;
  const exemptions =
    readVariable(env, "no_proxy")
      ?.value.toLowerCase()
      .split(/[,\s]+/) ?? [];
  return (target) => {
    if (exemptions.some((entry) => exempts(entry, target))) return undefined;
    return target.protocol === "https:" ? secure : plain;
  };
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === "https:" ? 443 : 80));
}

/** A URL keeps the brackets of an IPv6 address, and a socket takes none. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

/** Lower case wins, as it does in curl. */
function readVariable(env: Environment, name: string): ProxySetting | undefined {
  return [name, name.toUpperCase()]
    .map((variable) => ({ variable, value: env[variable]?.trim() ?? "" }))
    .find(({ value }) => value !== "");
}

/** As in curl, a name covers its subdomains too. `proxy-from-env` would not take "cursor.sh" for "api2.cursor.sh". */
function exempts(entry: string, target: URL): boolean {
  if (entry === "*") return true;
  const name = entry.replace(/^\*?\./, "");
  const spellings = [hostOf(target), target.hostname, `${target.hostname}:${portOf(target)}`];
  return name !== "" && spellings.some((spelling) => spelling === name || spelling.endsWith(`.${name}`));
}
