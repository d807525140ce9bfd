import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "vitest";
import { chat, setUp, user } from "../support/bridge.ts";
import { startProxy } from "../support/proxy.ts";

test.concurrent.for([
  ["HTTP/2", "http/2.0"],
  ["HTTP/1.1", "http/1.1"],
  ["a proxy", "http/1.1"],
])("over %s, only a run with Cursor's tools fetches a URL", async ([route, transport], { expect, onTestFinished }) => {
  const { world, standIn, open } = await setUp({ standIn: { http2: route === "HTTP/2" }, finished: onTestFinished });
  const fetched = [];
  const site = createServer(({ url }, response) => response.end(`Page ${fetched.push(url)}`));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${site.address().port}`;
  const proxy = await startProxy(standIn.url);
  onTestFinished(() => (site.close(), site.closeAllConnections(), proxy.close()));
  const bridge = open({ env: route === "a proxy" && { HTTP_PROXY: proxy.url, NO_PROXY: address } });

  // Each run asks only once all three are under way, and the one that may fetch is neither the first nor the last.
  const [allOpen, opened] = [Promise.withResolvers(), new Map()];
  standIn.script = async (run) => {
    opened.set(run.prompt, run);
    await allOpen.promise;
    const [page, ours] = await Promise.all(
      [`http://${address}/${run.prompt}`, `${standIn.url}/${run.prompt}`].map((url) => run.native("fetch", { url })),
    );
    run.text([page, ours].map((result) => (result.success ? "fetched" : "refused")).join());
  };
  const replies = [];
  const own = { workspace: world.project().folder, cursorTools: "agent" };
  for (const [name, request] of Object.entries({ before: {}, own, after: { tools: [] } })) {
    replies.push(chat(bridge, { sessionId: name, ...request }).step(user(name)));
    await expect.poll(() => opened.has(name)).toBe(true);
  }
  allOpen.resolve();

  expect((await Promise.all(replies)).map(({ reason, text }) => `${reason}: ${text}`)).toEqual([
    "stop: refused,refused",
    "stop: fetched,fetched",
    "stop: refused,refused",
  ]);
  expect(fetched).toEqual(["/own"]);
  expect(standIn.requests.map((run) => run.transport)).toEqual(Array(3).fill(transport));
  expect([world.engines().length, proxy.targets.length > 0]).toEqual([1, route === "a proxy"]);
});
