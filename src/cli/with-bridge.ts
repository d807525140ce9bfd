import { startEarlyEngine } from "../backends/early-engine.ts";
import type { HostBridge } from "../bridge.ts";
import { loadSettings } from "../system/settings.ts";

/** Lends a command a bridge, and closes it afterwards. A command that is sure to call Cursor says so, and waits less. */
export async function withBridge(
  use: (bridge: HostBridge) => Promise<void> | void,
  { env = process.env, callsCursor = false } = {},
): Promise<void> {
  const settings = loadSettings(env);
  const earlyEngine = callsCursor ? startEarlyEngine(settings, env) : undefined;
  const { openBridge } = await import("../bridge.ts");
  const bridge = openBridge(settings, env, { earlyEngine });
  try {
    await use(bridge);
  } finally {
    await bridge.close();
  }
}
