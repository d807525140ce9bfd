import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { readProxyRules } from "../../src/backends/sdk/engine/network.ts";
import { chat, result, setUp, user } from "../support/bridge.ts";
import { runOpenCode, serveOpenCode } from "../support/opencode.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { makeCertificate, startProxy } from "../support/proxy.ts";

const CREDENTIALS = "me:s3cret/p@ss";
const LOGIN = "me:s3cret%2Fp%40ss";
const withLogin = (proxy) => `http://${LOGIN}@${proxy.address}`;
const folder = mkdtempSync(join(tmpdir(), "anycursor-tls-"));
const { tls, file } = makeCertificate(folder);
afterAll(() => rmSync(folder, { recursive: true }));

/** A stand-in with TLS, and a proxy to it that nothing is told of yet. */
async function network({ onTestFinished }, options = {}) {
  const { world, standIn, open } = await setUp({ standIn: { tls, ...options.standIn }, finished: onTestFinished });
  const proxy = await startProxy(standIn.url, options.proxy);
  onTestFinished(() => proxy.close());
  Object.assign(world.env, { NODE_EXTRA_CA_CERTS: file, ANYCURSOR_LOG_LEVEL: "debug" });
  return {
    world,
    standIn,
    proxy,
    chatWith: (env) => chat(open({ env })),
    /** The ask command on the runtime inside OpenCode, which starts much faster than OpenCode does. */
    askOnBun: (env, prompt = "TEXT through") =>
      runOpenCode(world, [join(PACKAGE_ROOT, "dist", "cli", "main.js"), "ask", prompt], {
        env: { BUN_BE_BUN: "1", ...env },
      }),
    transports: () => [...new Set(standIn.requests.map((run) => run.transport))],
    paths: () => standIn.calls.map((call) => call.path.split("/").at(-1)),
    /** The requests that did not come from the proxy. */
    direct: () => standIn.calls.filter((call) => !proxy.ports.has(call.remotePort)).map((call) => call.path),
  };
}

async function toolTurn(conversation) {
  const { calls, error } = await conversation.step(user("CALL read {}"));
  expect(error).toBeUndefined();
  expect((await conversation.step(result(calls[0], "contents"))).text).toBe("[read returned: contents]");
}

describe.concurrent("a proxy carries everything", () => {
  function expectAllProxied({ direct, paths, transports }, expected) {
    expect(direct()).toEqual([]);
    expect(paths()).toEqual(expect.arrayContaining(["exchange_user_api_key", "models", "GetServerConfig"]));
    expect(transports()).toEqual(expected);
  }

  test("in OpenCode, on HTTP/1.1 and then on HTTP/2 that the service forces", async (context) => {
    let forced = false;
    const net = await network(context, { standIn: { http2: () => forced }, proxy: { credentials: CREDENTIALS } });
    const { folder: project } = net.world.project({ "note.txt": "proxied contents" });
    const opencode = await serveOpenCode(net.world, { env: { HTTPS_PROXY: withLogin(net.proxy) } });
    context.onTestFinished(() => opencode.stop());
    const prompt = `CALL read ${JSON.stringify({ filePath: join(project, "note.txt") })}`;
    const turn = async () => (await (await opencode.session(project)).say(prompt)).text;

    expect(await turn()).toContain("proxied contents");
    // An engine asks for the service's settings only once.
    forced = true;
    process.kill(net.world.engines()[0]);
    await context.expect.poll(net.world.logText).toContain("engine stopped");
    expect(await turn()).toContain("proxied contents");
    expectAllProxied(net, ["http/1.1", "http/2.0"]);
  });

  test.for([
    ["HTTP/1.1", false, "http/1.1"],
    ["HTTP/2 that the service forces", true, "http/2.0"],
  ])("in the library, on %s, and is used again after an outage", async ([, http2, transport], context) => {
    const net = await network(context, { standIn: { http2 }, proxy: { credentials: CREDENTIALS } });
    const conversation = net.chatWith({ https_proxy: `${LOGIN}@${net.proxy.address}` });
    await toolTurn(conversation);
    net.proxy.refuse = () => 502;
    net.proxy.dropConnections();
    expect((await conversation.step(user("Hello"))).error.message).toMatch(/https_proxy could not reach 127.*502/);
    net.proxy.refuse = () => undefined;
    expect((await conversation.step(user("TEXT again"))).text).toContain("again");
    expectAllProxied(net, [transport]);
    expect(net.world.logText()).not.toContain("s3cret");
  });

  test("to an http:// backend, on Node and on Bun", async (context) => {
    const net = await network(context, { standIn: { http2: true, tls: undefined } });
    await toolTurn(net.chatWith({ HTTP_PROXY: net.proxy.url }));
    expect((await net.askOnBun({ http_proxy: net.proxy.address })).stdout).toContain("through");
    expectAllProxied(net, ["http/2.0"]);
  });

  test("if it speaks TLS itself, under a name that is not the backend's", async (context) => {
    const named = makeCertificate(folder, "DNS:localhost");
    const net = await network(context, { standIn: { tls: named.tls }, proxy: { tls } });
    appendFileSync(named.file, tls.cert);
    const CURSOR_BACKEND_URL = net.standIn.url.replace("127.0.0.1", "localhost");
    await toolTurn(net.chatWith({ HTTPS_PROXY: net.proxy.url, NODE_EXTRA_CA_CERTS: named.file, CURSOR_BACKEND_URL }));
    expectAllProxied(net, ["http/1.1"]);
  });
});

describe.concurrent("the route", () => {
  test("is direct for a host in NO_PROXY", async (context) => {
    const { chatWith, askOnBun, proxy, standIn } = await network(context);
    const env = { HTTPS_PROXY: proxy.url, NO_PROXY: "example.test, 127.0.0.1" };
    await toolTurn(chatWith(env));
    expect(standIn.requests[0].transport).toBe("http/2.0");
    expect((await askOnBun(env)).stdout).toContain("through");
    expect(proxy.targets).toEqual([]);
  });

  test.for([
    ["HTTP/2 without a proxy", {}, "http/2.0"],
    ["HTTP/1.1 with ANYCURSOR_HTTP1", { ANYCURSOR_HTTP1: "true" }, "http/1.1"],
  ])("is %s", async ([, env, transport], context) => {
    const { chatWith, transports } = await network(context);
    await toolTurn(chatWith(env));
    expect(transports()).toEqual([transport]);
  });
});

describe.concurrent("a step fails with the cause and the remedy, and nothing goes direct,", () => {
  const FAILURES = [
    { name: "is down", prepare: (proxy) => proxy.close(), says: /not be reached \(.*ECONNREFUSED.*that it is running/ },
    { name: "answers 403", status: 403, says: /refused a tunnel to 127.*403.*NO_PROXY/ },
    { name: "answers 407", status: 407, says: /407.*user name and password/ },
    { name: "is for SOCKS", value: (proxy) => `socks5://${LOGIN}@${proxy.address}`, says: /SOCKS.*http:\/\/host:port/ },
    { name: "is no URL", value: () => "me:s3cret and more", says: /not a usable URL.*http:\/\/host:port/ },
  ];

  test.for(FAILURES)("if the proxy $name", async ({ prepare, status, value = withLogin, says }, context) => {
    const { chatWith, askOnBun, proxy, standIn, world } = await network(context);
    proxy.refuse = () => status;
    await prepare?.(proxy);
    const env = { HTTPS_PROXY: value(proxy) };
    const [onNode, onBun] = await Promise.all([chatWith(env).step(user("Hello")), askOnBun(env)]);
    expect([onNode.error.code, onBun.code]).toEqual(["proxy-failed", 1]);
    for (const message of [onNode.error.message, onBun.stderr]) {
      expect(message).toContain("the proxy in HTTPS_PROXY");
      expect(message).toMatch(says);
      expect(message + world.logText()).not.toContain("s3cret");
    }
    expect(standIn.calls).toEqual([]);
  });

  test("if the tunnel of an HTTP/2 run breaks on Bun, and a new one is refused", async (context) => {
    const { askOnBun, proxy, standIn, direct } = await network(context, { standIn: { http2: true } });
    const asked = askOnBun({ HTTPS_PROXY: proxy.url }, "STALL");
    await standIn.waitForRun();
    proxy.refuse = () => 403;
    proxy.dropConnections();
    expect((await asked).stderr).toMatch(/refused a tunnel.*NO_PROXY/);
    expect(direct()).toEqual([]);
  });

  test("if the certificate in the tunnel is not trusted", async (context) => {
    const { chatWith, proxy, standIn } = await network(context);
    // The SDK stops checking certificates if its URL says 127.0.0.1 or localhost, so the same address is spelt otherwise.
    const CURSOR_BACKEND_URL = standIn.url.replace("127.0.0.1", "127.1");
    const env = { HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: undefined, CURSOR_BACKEND_URL };
    const { error } = await chatWith(env).step(user("Hello"));
    expect(error.message).toMatch(/self.signed certificate.*NODE_EXTRA_CA_CERTS/);
    expect(standIn.calls).toEqual([]);
  });
});

test.for([
  [{ NO_PROXY: "cursor.sh" }, undefined],
  [{ no_proxy: "a.test,.Cursor.sh" }, undefined],
  [{ NO_PROXY: "*.cursor.sh" }, undefined],
  [{ NO_PROXY: "api2.cursor.sh:443" }, undefined],
  [{ NO_PROXY: "*" }, undefined],
  [{ NO_PROXY: "api2.cursor.sh:80,sor.sh,,." }, "HTTPS_PROXY"],
  [{ https_proxy: "other.test" }, "https_proxy"],
  [{ https_proxy: "" }, "HTTPS_PROXY"],
  [{ HTTPS_PROXY: "", HTTP_PROXY: "proxy.test" }, undefined],
])("with %j, Cursor's proxy is %s", ([env, variable]) => {
  const rules = readProxyRules({ HTTPS_PROXY: "proxy.test", ...env });
  expect(rules(new URL("https://api2.cursor.sh"))?.variable).toBe(variable);
});
