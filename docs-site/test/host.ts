// A static host for out/, as plain as the real ones: no rewrites, and nothing outside the base path.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";

const OUT = join(import.meta.dirname, "..", "out");
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".woff2": "font/woff2",
};

export async function startHost(base = process.env.BASE_PATH ?? ""): Promise<{ url: string; close(): void }> {
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url ?? "/", "http://loopback");
    const file = join(OUT, decodeURI(pathname.slice(base.length)).replace(/\/$/, "/index.html"));
    const isOurs = pathname.startsWith(`${base}/`) && file.startsWith(OUT);
    void (isOurs ? readFile(file) : Promise.reject()).then(
      (body) => response.writeHead(200, { "content-type": TYPES[extname(file)] ?? "text/plain" }).end(body),
      () => response.writeHead(404).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${base}/`, close: () => server.close() };
}

if (import.meta.main) console.log((await startHost()).url);
