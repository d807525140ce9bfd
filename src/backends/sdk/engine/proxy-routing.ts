// The SDK has no proxy option, and it reaches the network in three ways: fetch, HTTP/1.1 and HTTP/2. This makes each of
// them get its connections from `connect`, which tunnels through the proxy.
import type { ClientRequest, ClientRequestArgs } from "node:http";
import { syncBuiltinESMExports } from "node:module";
import { isIPv6, type Socket } from "node:net";
import { type Duplex, duplexPair } from "node:stream";
import { callbackify } from "node:util";
// Bun answers a bare "undici" with stubs of its own.
import { Agent, type buildConnector, fetch, type RequestInfo, type RequestInit } from "undici/index.js";
import type { ProxyRules } from "./network.ts";
import { ProxyError } from "./proxy-error.ts";
import { connect } from "./proxy-tunnel.ts";

export function routeAllTraffic(rules: ProxyRules, { isOldBun }: { isOldBun: boolean }): void {
  // On Bun 1.3, undici never finishes a large answer, such as the list of models. Bun's own fetch follows the variables.
  if (!isOldBun) routeFetch(rules);
  for (const scheme of ["http", "https"] as const) {
    if (isOldBun) sendBodiesWhole(scheme);
    else routeHttp1(rules, scheme);
  }
  routeHttp2(rules);
  syncBuiltinESMExports();
}

/** Bun's own fetch can use a proxy, but hands back its refusal as if Cursor had answered so. */
function routeFetch(rules: ProxyRules): void {
  const open = callbackify(async ({ protocol, host }: buildConnector.Options) => {
    const target = new URL(`${protocol}//${host}`);
    return connect(target, rules(target), "http/1.1");
  });
  const dispatcher = new Agent({
    connect: (options, done) =>
      open(options, (error, socket) => (error ? done(error, null) : done(null, socket as Socket))),
  });
  Object.assign(globalThis, {
    fetch: (input: RequestInfo, init?: RequestInit) =>
      fetch(input, { ...init, dispatcher }).catch((error: unknown) => {
        // The SDK keeps only the outer message, which is "fetch failed".
        throw error instanceof Error && error.cause instanceof ProxyError ? error.cause : error;
      }),
  });
}

function routeHttp1(rules: ProxyRules, scheme: "http" | "https"): void {
  const module = process.getBuiltinModule(scheme);
  // The options of Node's own global agent.
  const agent = new module.Agent({ keepAlive: true, timeout: 5000 });
  module.globalAgent = Object.assign(agent, {
    createConnection: callbackify(async ({ host, port }: ClientRequestArgs) => {
      const target = new URL(`${scheme}://${host && isIPv6(host) ? `[${host}]` : host}:${port}`);
      return connect(target, rules(target), "http/1.1");
    }),
  });
}

/**
 * Bun 1.3 ignores an agent's connections and follows the proxy variables by itself, but through a tunnel it never
 * finishes a request whose body is streamed. On HTTP/1.1 each body is one finite message, so it can wait for `end`.
 */
function sendBodiesWhole(scheme: "http" | "https"): void {
  const module = process.getBuiltinModule(scheme);
  const openRequest = module.request as (...args: unknown[]) => ClientRequest;
  function request(...args: unknown[]): ClientRequest {
    const opened = openRequest(...args);
    const sendAll = opened.end.bind(opened);
    const chunks: Uint8Array[] = [];
    // The arguments of `write` and `end` are each optional: a chunk, an encoding and a callback.
    const collect = (...parts: unknown[]): boolean => {
      const [chunk] = parts;
      if (typeof chunk === "string" || chunk instanceof Uint8Array) chunks.push(Buffer.from(chunk));
      const done = parts.find((part) => typeof part === "function");
      if (done) queueMicrotask(() => done());
      return true;
    };
    const end = (...parts: unknown[]): ClientRequest => {
      collect(...parts);
      return sendAll(Buffer.concat(chunks));
    };
    return Object.assign(opened, { flushHeaders: () => {}, write: collect, end });
  }
  Object.assign(module, { request });
}

/** Cursor's service can force HTTP/2, whatever the client prefers. */
function routeHttp2(rules: ProxyRules): void {
  // Bun fixes a built-in module's named exports at its first `import`, so none may come before this.
  const http2 = process.getBuiltinModule("http2");
  const openSession = http2.connect;
  Object.assign(http2, {
    connect(authority: string | URL, options?: object) {
      const target = new URL(authority);
      const proxy = rules(target);
      if (!proxy) return openSession(authority, options);
      return openSession(authority, { ...options, createConnection: () => deferred(connect(target, proxy, "h2")) });
    },
  });
}

/** A stream to use at once, for a connection that is still being made. */
function deferred(connection: Promise<Duplex>): Duplex {
  const [near, far] = duplexPair();
  connection.then(
    (socket) => {
      socket.on("error", (error) => near.destroy(error)).on("close", () => far.end());
      if (near.destroyed) return void socket.destroy();
      // Bun's HTTP/2 session takes no notice of a stream that has only ended.
      near.on("end", () => near.destroy()).on("close", () => socket.destroy());
      far.pipe(socket).pipe(far);
    },
    (error: Error) => near.destroy(error),
  );
  return near;
}
