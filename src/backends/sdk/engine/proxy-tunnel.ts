import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
// Bun answers a bare "undici" with stubs of its own.
import { buildConnector, Client } from "undici/index.js";
import { messageOf } from "../../../contract/errors.ts";
import { errorCode } from "../../../system/files.ts";
import { hostOf, type ProxySetting, portOf } from "./network.ts";
import { ProxyError } from "./proxy-error.ts";

const ANSWER_LIMIT_MS = 10_000;
const connectToProxy = buildConnector({ allowH2: false, timeout: ANSWER_LIMIT_MS });

/** A connection on which `protocol` can be spoken to the target, through the proxy if one is given. */
export async function connect(
  target: URL,
  proxy: ProxySetting | undefined,
  protocol: "http/1.1" | "h2",
): Promise<Duplex> {
  const host = hostOf(target);
  const socket = proxy
    ? await openTunnel(proxy, target)
    : await whenReady(connectTcp({ host, port: portOf(target), noDelay: true }), "connect");
  if (target.protocol !== "https:") return socket;
  const secured = connectTls({ socket, host, servername: isIP(host) ? undefined : host, ALPNProtocols: [protocol] });
  await whenReady(secured, "secureConnect").catch((error: unknown) => {
    socket.destroy();
    if (!proxy) throw error;
    const problem = `opened a tunnel to ${target.host}, but TLS failed in it (${describe(error)})`;
    throw new ProxyError(proxy, problem, "If the proxy inspects TLS, set NODE_EXTRA_CA_CERTS to its CA certificate");
  });
  if (proxy && protocol === "h2" && secured.alpnProtocol !== "h2") {
    secured.destroy();
    const remedy = `Have the proxy exempt ${host} from TLS inspection`;
    throw new ProxyError(proxy, "does not carry HTTP/2, which Cursor insists on", remedy);
  }
  return secured;
}

async function whenReady(socket: Socket, event: "connect" | "secureConnect"): Promise<Socket> {
  const timer = setTimeout(() => socket.destroy(new Error("ETIMEDOUT")), ANSWER_LIMIT_MS);
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket;
}

async function openTunnel(proxy: ProxySetting, target: URL): Promise<Duplex> {
  const url = parse(proxy);
  const authority = `${target.hostname}:${portOf(target)}`;
  const client = new Client(url.origin, {
    // undici would check an https:// proxy's certificate against the Host header, which names the target.
    connect: (options, done) => connectToProxy({ ...options, servername: undefined }, done),
    headersTimeout: ANSWER_LIMIT_MS,
  });
  const { statusCode, socket } = await client
    .connect({ path: authority, headers: { host: authority, ...credentialsIn(url) } })
    .catch((error: unknown) => {
      const remedy = "Check its address and that it is running";
      throw new ProxyError(proxy, `could not be reached (${describe(error)})`, remedy);
    })
    .finally(() => client.destroy());
  if (statusCode >= 200 && statusCode < 300) return socket;
  socket.destroy();
  throw refusal(proxy, statusCode, authority);
}

function parse(proxy: ProxySetting): URL {
  const url = URL.parse(proxy.value.includes("://") ? proxy.value : `http://${proxy.value}`);
  // An unescaped "/", "?" or "#" in a password makes a valid URL whose host is the user's name.
  if (url && /^https?:$/.test(url.protocol) && !(url.pathname + url.search + url.hash).includes("@")) return url;
  const problem = url?.protocol.startsWith("socks")
    ? "is a SOCKS proxy, which is not supported"
    : "is not a usable URL";
  throw new ProxyError(proxy, problem, "Set it to http://host:port, with any user name and password percent-encoded");
}

function credentialsIn({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  // Unlike decodeURIComponent, this lets a bare "%" stand.
  const pair = `${unescape(username)}:${unescape(password)}`;
  return { "proxy-authorization": `Basic ${Buffer.from(pair).toString("base64")}` };
}

/** When a host has several addresses and all refuse the connection, the error has a code but no message. */
function describe(error: unknown): string {
  return messageOf(error) || String(errorCode(error));
}

function refusal(proxy: ProxySetting, status: number, authority: string): ProxyError {
  if (status === 407) {
    const remedy = "Put a valid user name and password in its URL, percent-encoded";
    return new ProxyError(proxy, "did not accept the login (status 407)", remedy);
  }
  if (status >= 500) {
    return new ProxyError(proxy, `could not reach ${authority} (status ${status})`, "Check the proxy's own connection");
  }
  const remedy = "Have the proxy allow that host, or list the host in NO_PROXY";
  return new ProxyError(proxy, `refused a tunnel to ${authority} (status ${status})`, remedy);
}
