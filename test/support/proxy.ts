// A loopback CONNECT proxy that reaches one address only, and a certificate for a stand-in that speaks TLS.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";

/** `tls` is for a server, and `file` for NODE_EXTRA_CA_CERTS. */
export function makeCertificate(parent, name = "IP:127.0.0.1") {
  const folder = mkdtempSync(join(parent, "certificate-"));
  const [key, file] = [join(folder, "key.pem"), join(folder, "certificate.pem")];
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -addext subjectAltName=${name}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", file], { stdio: "pipe" });
  return { file, tls: { key: readFileSync(key), cert: readFileSync(file) } };
}

/** `credentials` is the "user:password" to insist on. With `tls`, the proxy itself is reached over TLS. */
export async function startProxy(allowedUrl, { credentials, tls } = {}) {
  const allowed = new URL(allowedUrl);
  const sockets = new Set();
  const track = (socket) => {
    sockets.add(socket);
    return socket.on("close", () => sockets.delete(socket)).on("error", () => {});
  };

  function refusalOf({ url, headers }) {
    if (url !== allowed.host && url !== `localhost:${allowed.port}`) return 403;
    if (credentials && headers["proxy-authorization"] !== `Basic ${btoa(credentials)}`) return 407;
    return proxy.refuse();
  }

  const server = tls ? https.createServer(tls) : http.createServer();
  server.on("connection", track);
  server.on("request", (_, response) => response.writeHead(405).end());
  server.on("connect", (request, client) => {
    track(client);
    proxy.targets.push(request.url);
    const status = refusalOf(request);
    if (status) return void client.end(`HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\ncontent-length: 0\r\n\r\n`);
    const upstream = track(net.connect({ host: allowed.hostname, port: allowed.port, noDelay: true }));
    upstream.on("close", () => client.end());
    client.on("close", () => upstream.destroy());
    upstream.on("connect", () => {
      proxy.ports.add(upstream.localPort);
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const address = `127.0.0.1:${server.address().port}`;
  const proxy = {
    address,
    url: `${tls ? "https" : "http"}://${address}`,
    /** What each CONNECT asked for. */
    targets: [],
    /** The ports that the proxy's own connections came from. */
    ports: new Set(),
    /** Gives the status to refuse the next tunnel with, if any. */
    refuse: () => undefined,
    dropConnections() {
      for (const socket of sockets) socket.destroy();
    },
    async close() {
      proxy.dropConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return proxy;
}
