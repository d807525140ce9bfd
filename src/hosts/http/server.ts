import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { AppOptions } from "./app.ts";

const HOST = "127.0.0.1";
/** How long a client that has stopped reading or sending can hold up a shutdown. */
const GRACE_MS = 2000;
/** Longer than clients keep an idle connection, so that none is closed just as it is reused. */
const IDLE_MS = 120_000;

export interface RunningServer {
  url: string;
  /** Ends the open replies with an error, and closes the bridge. */
  close(): Promise<void>;
}

/** Rejects with Node's own error if the port cannot be had. */
export async function startServer(port: number, options: AppOptions): Promise<RunningServer> {
  // Loading the routes takes longer than all the rest. A client that is being launched can start meanwhile.
  let loading: Promise<RequestListener> | undefined;
  const load = (): Promise<RequestListener> =>
    (loading ??= import("./app.ts").then(({ createListener }) => createListener(options)));
  let closing = false;
  const server = createServer({ keepAliveTimeout: IDLE_MS }, (incoming, outgoing) => {
    outgoing.once("close", () => closing && server.closeIdleConnections());
    void load().then((listener) => listener(incoming, outgoing));
  });
  await once(server.listen(port, HOST), "listening");
  // Running out of descriptors, for example, is transient and must not end the server.
  server.on("error", (cause) => options.log("error", "could not accept a connection", { cause }));
  options.bridge.warmUp();
  setImmediate(() => void load());

  return {
    url: `http://${HOST}:${(server.address() as AddressInfo).port}`,
    async close() {
      closing = true;
      const closed = new Promise((resolve) => server.close(resolve));
      await options.bridge.close();
      const timer = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await closed;
      clearTimeout(timer);
    },
  };
}
