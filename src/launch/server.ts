// The private server of one launch. It takes its port at once, and loads the bridge while the client is starting.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { AppOptions } from "../hosts/http/app.ts";
import { newToken } from "../state/token.ts";
import type { Settings } from "../system/settings.ts";
import type { PrivateServer } from "./client.ts";

export interface LaunchServer extends PrivateServer {
  /** What the user should know, such as that the budget is nearly spent. It waits while the client has the screen. */
  warnings: Set<string>;
  /** Starts to answer. Requests that came before have been waiting. */
  open(substitute: AppOptions["substitute"]): void;
  close(): Promise<void>;
}

export async function listenFor(client: string, settings: Settings): Promise<LaunchServer> {
  const token = newToken();
  const warnings = new Set<string>();
  const opened = Promise.withResolvers<AppOptions["substitute"]>();
  const loaded = opened.promise.then(async (substitute) => {
    const [{ openBridge }, { createListener }] = await Promise.all([
      import("../bridge.ts"),
      import("../hosts/http/app.ts"),
    ]);
    const bridge = openBridge(settings, process.env, { client, secrets: [token] });
    bridge.log("info", "client launched", { client, url });
    bridge.warmUp();
    void bridge.catalog.refreshIfStale();
    const listener = createListener({
      bridge,
      token,
      client,
      substitute,
      log: bridge.log,
      onRequest: (request) => request.warnings?.forEach((warning) => warnings.add(warning)),
    });
    return { bridge, listener };
  });
  // Idle connections are left to the one client, so that none is closed just as it is reused.
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    void loaded.then(({ listener }) => listener(incoming, outgoing));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  server.on("error", (cause) => void loaded.then(({ bridge }) => bridge.log("error", "server failed", { cause })));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    token,
    warnings,
    open: opened.resolve,
    async close() {
      // The client has gone, so no reply needs to be finished.
      server.close().closeAllConnections();
      opened.resolve(undefined);
      await (await loaded).bridge.close();
    },
  };
}
