import { BACKEND_URL } from "./backend-url.ts";
import { readProxyRules } from "./proxy-rules.ts";

/**
 * Sends the process's traffic through the proxy that the environment names. Call it before the SDK is loaded.
 * Resolves with whether to prefer HTTP/1.1, since proxies that inspect TLS often cannot carry a two-way stream.
 */
export async function useProxyFromEnvironment(): Promise<boolean> {
  const rules = readProxyRules(process.env);
  if (!rules) return false;
  const { routeAllTraffic } = await import("./proxy-routing.ts");
  routeAllTraffic(rules);
  const backend = URL.parse(BACKEND_URL);
  return backend !== null && rules(backend) !== undefined;
}
