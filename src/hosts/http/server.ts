import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { AppOptions } from "./app.ts";

const HOST = "127.0.0.1";

interface Timeouts {
  /** How long an idle connection is kept. With 0, it is left to the client to close. */
  idleMs: number;
  /** How long a client that has stopped reading or sending can hold up a shutdown. */
  graceMs: number;
}

/** Clients keep an idle connection for less long than this, so none is closed just as it is reused. */
const USUAL_TIMEOUTS: Timeouts = { idleMs: 120_000, graceMs: 2000 };

export interface RunningServer {
  url: string;
  /** Ends the open replies with an error, and closes the bridge. */
  close(): Promise<void>;
}

/**
 * Takes the port at once, and rejects with Node's own error if it cannot be had. The options may come later, and
 * requests wait for them.
 */
export async function startServer(
  port: number,
  options: AppOptions | Promise<AppOptions>,
  { idleMs, graceMs } = USUAL_TIMEOUTS,
): Promise<RunningServer> {
  const given = Promise.resolve(options);
  // Loading the routes takes longer than all the rest, so the caller gets the address first.
  let loading: Promise<RequestListener> | undefined;
  const load = (): Promise<RequestListener> =>
    (loading ??= given.then(async (app) => (await import("./app.ts")).createListener(app)));
  let closing = false;
  const server = createServer({ keepAliveTimeout: idleMs }, (incoming, outgoing) => {
    outgoing.once("close", () => closing && server.closeIdleConnections());
    void load().then((listener) => listener(incoming, outgoing));
  });
  await once(server.listen(port, HOST), "listening");
  // Running out of descriptors, for example, is transient and must not end the server.
  server.on("error", (cause) => void given.then(({ log }) => log("error", "could not accept a connection", { cause })));
  void given.then(({ bridge }) => {
    bridge.warmUp();
    setImmediate(() => void load());
  });

  return {
    url: `http://${HOST}:${(server.address() as AddressInfo).port}`,
    async close() {
      closing = true;
      const closed = new Promise((resolve) => server.close(resolve));
      await (await given).bridge.close();
      const timer = setTimeout(() => server.closeAllConnections(), graceMs);
      await closed;
      clearTimeout(timer);
    },
  };
}
