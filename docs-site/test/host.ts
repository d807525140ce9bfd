// A static host for out/, as plain as the real ones: no rewrites, and nothing outside the base path.
import { once } from "node:events";
import { readFile, stat } from "node:fs/promises";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, sep } from "node:path";
import { unescape } from "node:querystring";

const OUT = join(import.meta.dirname, "..", "out");
const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".woff2": "font/woff2",
  ".tgz": "application/gzip",
};

async function send(response: ServerResponse, status: number, file: string): Promise<void> {
  const body = await readFile(file);
  response.writeHead(status, { "content-type": TYPES[extname(file)] ?? "text/plain; charset=utf-8" }).end(body);
}

async function answer(response: ServerResponse, pathname: string, base: string): Promise<void> {
  const file = join(OUT, unescape(pathname.slice(base.length)).replace(/\/$/, "/index.html"));
  const isOurs = `${pathname}/`.startsWith(`${base}/`) && `${file}${sep}`.startsWith(`${OUT}${sep}`);
  const found = isOurs ? await stat(file).catch(() => undefined) : undefined;
  if (found?.isDirectory()) response.writeHead(301, { location: `${pathname}/` }).end();
  else await (found ? send(response, 200, file) : send(response, 404, join(OUT, "404.html")));
}

export async function startHost(base = process.env.BASE_PATH ?? ""): Promise<{ url: string; close(): void }> {
  const server = createServer((request, response) => {
    const [pathname = "/"] = (request.url ?? "/").split("?");
    answer(response, pathname, base).catch(() => response.writeHead(500).end("Build the site first: npm run build\n"));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${base}/`, close: () => server.close() };
}

if (import.meta.main) console.log((await startHost()).url);
