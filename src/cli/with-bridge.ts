import { type HostBridge, openBridge } from "../bridge.ts";
import { loadSettings } from "../system/settings.ts";

/** Lends a command a bridge, and closes it afterwards. */
export async function withBridge(use: (bridge: HostBridge) => Promise<void> | void, env = process.env): Promise<void> {
  const bridge = openBridge(loadSettings(env), env);
  try {
    await use(bridge);
  } finally {
    await bridge.close();
  }
}
