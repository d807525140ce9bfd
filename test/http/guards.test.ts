import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { zstdCompressSync } from "node:zlib";
import { afterEach, describe, expect, test } from "vitest";
import { KEY } from "../support/world.ts";
import { ROUTES, TOKEN, useServer } from "./server.ts";

const server = useServer();
const BEARER = { authorization: `Bearer ${TOKEN}` };

afterEach(() => expect(server.runs()).toEqual([]));

/** Unlike fetch, this can set Host and leave a body unfinished. */
async function raw(path, { method = "POST", headers = BEARER, send = (outgoing) => outgoing.end() } = {}) {
  const outgoing = request(server.url + path, { method, headers, agent: false });
  const answered = once(outgoing, "response");
  send(outgoing);
  const [response] = await answered;
  const body = await json(response);
  outgoing.on("error", () => {}).destroy();
  return { status: response.statusCode, headers: response.headers, ...body };
}

describe.each(Object.entries(ROUTES))("%s", (path, bodyOf) => {
  const valid = (outgoing) => outgoing.end(JSON.stringify(bodyOf("Hi")));
  const sending = (body) => raw(path, { send: (outgoing) => outgoing.end(body) });

  test("a missing or wrong token is a 401, in the protocol's own shape", async () => {
    for (const headers of [{}, { authorization: `Bearer ${TOKEN}x` }, { "x-api-key": KEY }, { authorization: TOKEN }]) {
      const reply = await raw(path, { headers, send: valid });
      expect(reply).toMatchObject({
        status: 401,
        headers: { "www-authenticate": "Bearer", "x-should-retry": "false" },
        error: { type: "authentication_error", message: expect.stringContaining("anycursor token") },
      });
      expect(reply.type ?? reply.error.code).toBe(path === "/v1/messages" ? "error" : "invalid_api_key");
    }
    expect(server.world.logText()).not.toMatch(new RegExp(`${TOKEN}|${KEY}`));
  });

  test("a foreign Origin or Host is a 403, even with the token", async () => {
    const foreign = [
      { origin: "https://site.test" },
      { origin: "null" },
      { origin: "http://localhost.site.test" },
      { origin: "https://tauri.localhost.site.test" },
      { origin: "file://" },
      { host: "host.docker.internal.site.test" },
      { host: "site.test" },
      { host: "127.0.0.1.site.test:32124" },
    ];
    for (const headers of foreign) {
      expect(await raw(path, { headers: { ...BEARER, ...headers }, send: valid })).toMatchObject({ status: 403 });
    }
  });

  test("a malformed body is a 400 that says where", async () => {
    const list = path === "/v1/responses" ? "input" : "messages";
    const withList = (items) => JSON.stringify({ ...bodyOf(""), [list]: items });
    const cases = [
      ["", "is empty"],
      ["null", "body: "],
      ["[]", "body: "],
      ["{}", "model: "],
      ['{"model":"a",}', "not valid JSON at position 13"],
      [Buffer.from([0x22, 0xff, 0x22]), "UTF-8"],
      [withList([null]), `${list}[0]: `],
      [withList([{ role: "robot", content: "Hi" }]), `${list}[0].role: `],
      [
        withList([{ role: "user", content: [{ type: "smell" }] }]),
        `${list}[0].content[0].type: "smell" is not supported. Use one of `,
      ],
      [withList([{ role: "user", content: " " }]), `${list}: There is nothing to answer`],
      [JSON.stringify(bodyOf("Hi", { stream: "yes" })), "stream: "],
      [JSON.stringify(bodyOf("Hi", { tools: [{}] })), "tools[0]."],
    ];
    for (const [body, words] of cases) {
      const error = { type: "invalid_request_error", message: expect.stringContaining(words) };
      expect(await sending(body), String(body)).toMatchObject({ status: 400, error });
    }
  });

  test("an unknown model is a 404 with near matches", async () => {
    const reply = await sending(JSON.stringify(bodyOf("Hi", { model: "composer-2.6", stream: true })));
    expect(reply).toMatchObject({
      status: 404,
      error: { message: expect.stringContaining("nearest are composer-2.5") },
    });
  });

  test("a body that is too large or too deep is refused before it has ended", async () => {
    const headers = { ...BEARER, "content-length": 64 * 1024 * 1024 + 1 };
    expect(await raw(path, { headers, send: (outgoing) => outgoing.write("{") })).toMatchObject({ status: 413 });
    const deep = await raw(path, { send: (outgoing) => outgoing.write(`{"a\\"":${"[".repeat(200)}`) });
    expect(deep).toMatchObject({ status: 400, error: { message: expect.stringContaining("nested") } });
  });

  test("other methods and unknown encodings are refused", async () => {
    for (const method of ["GET", "OPTIONS", "DELETE"]) {
      expect(await raw(path, { method })).toMatchObject({ status: 405, headers: { allow: "POST" } });
    }
    expect(await raw(path, { headers: { ...BEARER, "content-encoding": "compress" } })).toMatchObject({ status: 415 });
  });
});

test("a body of no stated length is refused once it passes the limit", async () => {
  const send = (outgoing) => outgoing.write(Buffer.alloc(64 * 1024 * 1024 + 1, " "));
  expect(await raw("/v1/messages", { send })).toMatchObject({ status: 413, error: { type: "request_too_large" } });
});

test("a body of over a million values is refused before it has ended", async () => {
  const send = (outgoing) => outgoing.write(`{"messages":[${"0,".repeat(1_000_000)}`);
  expect(await raw("/v1/messages", { send })).toMatchObject({ status: 413 });
});

test("brackets in text are not nesting, and a local page is not foreign", async () => {
  const body = ROUTES["/v1/messages"](`\\"${"[".repeat(500)}`);
  const response = await server.post("/v1/messages/count_tokens", body, {
    headers: { origin: "http://localhost:3000" },
  });
  expect(await response.json()).toEqual({ input_tokens: 126 });
});

test.each(["tauri://localhost", "http://tauri.localhost", "vscode-webview://abc123"])(
  "an app at %s passes the preflight, and gets in with the token only",
  async (origin) => {
    const ask = (method, headers) => fetch(`${server.url}/v1/models`, { method, headers: { origin, ...headers } });
    const preflight = await ask("OPTIONS", { "access-control-request-headers": "authorization" });
    expect(preflight.headers.get("access-control-allow-headers")).toBe("authorization");
    const replies = [preflight, await ask("GET", BEARER), await ask("GET")];
    expect(replies.map(({ status, headers }) => [status, headers.get("access-control-allow-origin")])).toEqual(
      [204, 200, 401].map((status) => [status, origin]),
    );
  },
);

test("a web page gets no CORS headers, and a container gets in", async () => {
  for (const [origin, status] of [
    ["https://site.test", 403],
    ["http://localhost:3000", 401],
  ]) {
    const reply = await raw("/v1/models", { method: "OPTIONS", headers: { origin } });
    expect([reply.status, reply.headers["access-control-allow-origin"]]).toEqual([status, undefined]);
  }
  const headers = { ...BEARER, host: "host.docker.internal:32124" };
  expect(await raw("/v1/models", { method: "GET", headers })).toMatchObject({ status: 200 });
});

test("an attempt at WebSocket is a 426, also for Codex", async () => {
  const headers = { ...BEARER, connection: "Upgrade", upgrade: "websocket", originator: "codex_exec" };
  expect(await raw("/v1/responses", { method: "GET", headers })).toMatchObject({ status: 426 });
});

test("a compressed body is held to the same limits, and a damaged one is a 400", async () => {
  const sending = (body) =>
    raw("/v1/responses", {
      headers: { ...BEARER, "content-encoding": "zstd" },
      send: (outgoing) => outgoing.end(body),
    });
  expect(await sending(zstdCompressSync(Buffer.alloc(65 * 1024 * 1024, " ")))).toMatchObject({ status: 413 });
  expect((await sending(zstdCompressSync("[".repeat(200)))).error.message).toContain("nested");
  expect(await sending("{}")).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining("not valid zstd") },
  });
});

test("an 800 kB image URL that lacks its base64 mark is refused, and /health answers beside it", async () => {
  for (const url of [`data:${"a".repeat(800_000)}`, `data:image/png${"A".repeat(800_000)},`]) {
    const content = [
      { type: "text", text: "Look" },
      { type: "image_url", image_url: { url } },
    ];
    const path = "/v1/chat/completions";
    const [refusal, health] = await Promise.all([
      server.post(path, ROUTES[path](content)),
      fetch(`${server.url}/health`),
    ]);
    expect([refusal.status, (await refusal.json()).error.param, health.status]).toEqual([
      400,
      "messages[0].content[1]",
      200,
    ]);
  }
});

test("only /health needs no token", async () => {
  expect(await (await fetch(`${server.url}/health`)).json()).toMatchObject({ name: "anycursor", status: "ok" });
  for (const path of ["/v1/models", "/v1/models/composer-2.5", "/nothing"]) {
    expect(await raw(path, { method: "GET", headers: {} })).toMatchObject({ status: 401 });
  }
  const lost = await raw("/v1/embeddings");
  expect(lost).toMatchObject({ status: 404, error: { message: expect.stringContaining("has /v1/models, ") } });
});
