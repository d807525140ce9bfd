// One loopback address that serves both HTTP/1.1 and HTTP/2.
import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import type { HttpRequest, HttpResponse } from "./connect.ts";

export type Tls = { key: string | Buffer; cert: string | Buffer };
type Handler = (request: HttpRequest, response: HttpResponse) => void;

/** Without TLS there is no negotiation, so the HTTP/2 preface tells the versions apart. */
function cleartext(handle: Handler): (socket: net.Socket) => void {
  const h1 = http.createServer({ keepAliveTimeout: 60_000 }, handle);
  const h2 = http2.createServer(handle);
  return (socket) => {
    socket.once("readable", () => {
      const head: Buffer | null = socket.read();
      if (!head) return void socket.destroy();
      socket.unshift(head);
      const server: net.Server = head.toString("latin1", 0, 3) === "PRI" ? h2 : h1;
      server.emit("connection", socket);
    });
  };
}

function secure(handle: Handler, tls: Tls): (socket: net.Socket) => void {
  const server = http2.createSecureServer({ ...tls, allowHTTP1: true }, handle);
  return (socket) => server.emit("connection", socket);
}

export async function listen(handle: Handler, { port, tls }: { port: number; tls?: Tls }) {
  const sockets = new Set<net.Socket>();
  const accept = tls ? secure(handle, tls) : cleartext(handle);
  const server = net.createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => {});
    accept(socket);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = server.address();
  if (!address || typeof address === "string") throw new Error("the stand-in has no TCP address");

  function dropAll(): void {
    for (const socket of sockets) socket.destroy();
  }

  return {
    url: `${tls ? "https" : "http"}://127.0.0.1:${address.port}`,
    /** HTTP/2 hides a request's socket behind a proxy that cannot destroy it. */
    socketOf: (request: HttpRequest) => [...sockets].find((socket) => socket.remotePort === request.socket.remotePort),
    dropAll,
    async close(): Promise<void> {
      dropAll();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
