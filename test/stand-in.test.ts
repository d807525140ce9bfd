// Drives the bare SDK, so a failure here is the stand-in's or the SDK's and never the bridge's.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { promptScript, startStandIn } from "./stand-in/index.ts";

const home = mkdtempSync(join(tmpdir(), "anycursor-stand-in-"));
const standIn = await startStandIn({ http2: (apiKey) => apiKey === "key-http/2.0" });

// The SDK reads its backend's address as it loads.
vi.stubEnv("CURSOR_BACKEND_URL", standIn.url);
vi.stubEnv("CURSOR_WEBSITE_URL", standIn.url);
vi.stubEnv("CURSOR_DATA_DIR", join(home, "data"));
vi.stubEnv("HOME", home);
vi.stubEnv("USERPROFILE", home);
const { Agent, readOnlyFs, tempFs } = await import("@cursor/sdk");

afterAll(async () => {
  await standIn.close();
  vi.unstubAllEnvs();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

// The SDK settles on a transport once per key, so each transport has its own.
describe.each(["http/1.1", "http/2.0"])("the bare SDK over %s", { timeout: 30_000 }, (transport) => {
  async function start(script, local = {}) {
    standIn.script = script;
    const cwd = mkdtempSync(join(home, "project-"));
    const agent = await Agent.create({
      apiKey: `key-${transport}`,
      model: { id: "composer-2.5" },
      tools: ["mcp"],
      local: { cwd, ...local },
    });
    onTestFinished(() => agent[Symbol.asyncDispose]());
    return { cwd, ask: async (prompt) => (await agent.send(prompt)).wait() };
  }

  test("runs a tool, and shows it in the history of the follow-up", async () => {
    const echo = { description: "Echoes", inputSchema: { type: "object" }, execute: ({ word }) => `heard ${word}` };
    const { ask } = await start(promptScript, { customTools: { echo } });
    const prompt = 'CALL echo {"word":"hi"}';

    expect(await ask(prompt)).toMatchObject({ status: "finished", result: "[echo returned: heard hi]" });
    expect(await ask("TEXT again")).toMatchObject({ status: "finished", result: "again" });
    expect(standIn.requests.at(-1)).toMatchObject({
      transport,
      apiKey: `key-${transport}`,
      history: [
        { role: "user", text: prompt },
        { role: "tool", name: "echo", args: { word: "hi" }, text: "heard hi" },
        { role: "assistant", text: "[echo returned: heard hi]" },
      ],
    });
  });

  test.each(["real", "virtual"])("hides a result of over 40,000 bytes in a file of the %s tree", async (tree) => {
    const repeat = { inputSchema: { type: "object" }, execute: ({ times }) => "é".repeat(times) };
    const fs = tree === "virtual" ? readOnlyFs(tempFs({})) : undefined;
    let fits, spills;
    const script = async (run) =>
      ([fits, spills] = await run.callTools([20_000, 20_001].map((times) => ({ name: "repeat", args: { times } }))));
    const { ask } = await start(script, { customTools: { repeat }, fs });

    expect((await ask("go")).status).toBe("finished");
    expect(fits.text).toBe("é".repeat(20_000));
    expect(spills.text).toMatch(/^Large output has been written to: \S+agent-tools\S+ \(39.1 KB, 1 lines\)$/);
    if (!fs) expect(readFileSync(spills.spilledTo.path, "utf8")).toBe("é".repeat(20_001));
  });

  test("receives 1 MB of text in one piece", async () => {
    const text = "x".repeat(2 ** 20);
    const { ask } = await start((run) => run.text(text));
    expect((await ask("go")).result).toHaveLength(text.length);
  });

  // The control for the permission tests: unguarded, these requests do reach the disk, whatever `tools` says.
  test("changes the disk on native requests", async () => {
    const { ask, cwd } = await start(async (run) => {
      for (const kind of ["shell", "shellStream", "backgroundShell"])
        await run.native(kind, { command: `echo x > ${kind}` });
      await run.native("write", { path: join(cwd, "write"), text: "x" });
      await run.native("delete", { path: join(cwd, "delete") });
    });
    writeFileSync(join(cwd, "delete"), "x");

    expect((await ask("go")).status).toBe("finished");
    // Nothing reports the end of a background command.
    await expect
      .poll(() => readdirSync(cwd).sort(), { timeout: 10_000 })
      .toEqual(["backgroundShell", "shell", "shellStream", "write"]);
  });
});
