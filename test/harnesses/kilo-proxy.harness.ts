// The engine runs on the host's own runtime, and Kilo's is an older Bun than OpenCode's.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { makeCertificate, startProxy } from "../support/proxy.ts";
import { worldForTest } from "../support/world.ts";
import { cloneWithCommands } from "../trust/support.ts";

const KILO = join(import.meta.dirname, "node_modules/@kilocode/cli-linux-x64/bin/kilo");
/** The timer stands for the host's own work, which keeps its process alive. */
const hostFor = (
  text,
  request = {},
) => `const { createBridge } = await import(${JSON.stringify(join(PACKAGE_ROOT, "dist/index.js"))});
  const timer = setInterval(() => {}, 1000);
  const bridge = createBridge();
  const messages = [{ role: "user", content: [{ type: "text", text: ${JSON.stringify(text)} }] }];
  console.log(await bridge.complete({ messages, ...${JSON.stringify(request)} }).then(({ text }) => text, ({ message }) => message));
  await bridge.close();
  clearInterval(timer);`;

test("on Kilo's runtime, a proxy carries everything", async () => {
  const folder = mkdtempSync(join(tmpdir(), "anycursor-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // That Bun can check a certificate only against a name, which Cursor's real address is.
  const { tls, file } = makeCertificate(folder, "DNS:localhost");
  const { env, standIn } = await worldForTest({ tls });
  const proxy = await startProxy(standIn.url);
  onTestFinished(() => proxy.close());

  const CURSOR_BACKEND_URL = standIn.url.replace("127.0.0.1", "localhost");
  const { stdout } = await promisify(execFile)(KILO, ["-e", hostFor("TEXT through")], {
    cwd: folder,
    env: { ...env, CURSOR_BACKEND_URL, BUN_BE_BUN: "1", HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: file },
  });
  expect(stdout).toBe("through\n");
  expect(standIn.requests.map((run) => run.transport)).toEqual(["http/1.1"]);
  expect(standIn.calls.filter((call) => !proxy.ports.has(call.remotePort))).toEqual([]);
});

test("on Kilo's runtime, Cursor's own tools can fetch, and a clone's commands are held back", async () => {
  const world = await worldForTest();
  const clone = cloneWithCommands(world);
  world.standIn.script = async (run) => {
    await run.native("mcpState", {});
    await run.own.shell("touch made");
    run.text(Object.keys(await run.native("fetch", { url: world.standIn.url })).join());
  };
  const host = hostFor("Go", { workspace: clone.folder, cursorTools: "agent" });
  const { stdout } = await promisify(execFile)(KILO, ["-e", host], { env: { ...world.env, BUN_BE_BUN: "1" } });
  expect([stdout, clone.status(), clone.ran()]).toEqual(["success\n", ["?? made"], []]);
});
