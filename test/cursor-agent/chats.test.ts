// What carries over from one process of the CLI to the next: the account, its settings, and the chat.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { CliBackend } from "../../dist/backends/cursor-agent/cli-backend.js";
import { selectModel } from "../../dist/models/select.js";
import { chat, user } from "../support/bridge.ts";
import { filesUnder, isAlive, KEY, writeFiles } from "../support/world.ts";
import { actions, cli, newChat, open, openHostBridge, shareOneCli, warnings, withoutTools, world } from "./support.ts";

shareOneCli();

test("it never starts to update itself, and only an account's first start is a cold one", async () => {
  const bridge = open({ settings: { backend: "cli" } });
  cli.quirks = { skipsMcp: true };
  const talks = [1, 2].map((n) => chat(bridge, { sessionId: `cold-${n}`, tools: [], apiKey: "a-new-account" }));
  for (const talk of [...talks, talks[0]]) await talk.step(user("Hi"));
  expect(cli.requests.map(({ startedCold }) => startedCold)).toEqual([true, false, false]);
  expect(existsSync(join(world.home, ".local/share/cursor-agent"))).toBe(false);
  expect(world.logText()).toContain('"requestId":"request-1"');
});

test("the user's team and channel are kept, `team` overrides, and only a larger window turns on Max Mode", async () => {
  const theirs = { maxMode: true, channel: "lab", authInfo: { authId: "user-1", activeTeamId: 5 } };
  writeFiles(world.home, { ".cursor/cli-config.json": JSON.stringify(theirs) });
  onTestFinished(() => rmSync(join(world.home, ".cursor/cli-config.json")));
  await withoutTools({}, { model: "claude-opus-5-5" }).step(user("Hi"));
  const talk = withoutTools({}, { model: "claude-opus-5-5@1m" });
  talk.bridge = open({ settings: { team: 9 } });
  expect(warnings(await talk.step(user("Hello")))).toEqual([]);
  expect(cli.requests.map(({ config }) => config)).toMatchObject([
    { ...theirs, maxMode: false },
    { maxMode: true, authInfo: { activeTeamId: 9 } },
  ]);
  cli.quirks.ignoresMaxMode = true;
  expect(warnings(await talk.step(user("More")))).toEqual([expect.stringContaining("300K")]);
});

test("an abort stops a question about the account, and the process that was asked", async () => {
  cli.quirks = { hangsOnModels: true };
  const abort = new AbortController();
  const asked = openHostBridge().catalog.refresh(abort.signal);
  await expect.poll(() => cli.processes).toHaveLength(1);
  abort.abort(new Error("Enough"));
  await expect(asked).rejects.toThrow("Enough");
  expect(isAlive(cli.processes[0].pid)).toBe(false);
});

describe("a chat is resumed only if nothing that it is bound to has changed", () => {
  test("the concrete model, the workspace, or the stored chat", async () => {
    const talk = withoutTools({}, { model: "gpt-5.5" });
    await talk.step(user("One"));
    for (const change of [{ thinking: "medium" }, { thinking: "xhigh" }, { workspace: "/other" }]) {
      Object.assign(talk.request, change);
      await talk.step(user("More"));
    }
    rmSync(filesUnder(cli.requests.at(-1).env.CURSOR_CONFIG_DIR).find((path) => path.endsWith("store.db")));
    expect((await talk.step(user("Last"))).reason).toBe("stop");
    expect(cli.requests.map(({ flags }) => "resume" in flags)).toEqual([false, true, false, false, false]);
    expect(cli.requests.at(-1).prompt).toMatch(/user\nOne\n.*Last$/s);
  });

  test("the list of subagents in a tool's description", async () => {
    const task = (description) => [{ name: "task", description, inputSchema: {} }];
    const talk = newChat({ tools: task("Agents: explore") });
    await talk.step(user("One"));
    talk.request.tools = task("Agents: explore, review");
    await talk.step(user("Two"));
    expect(actions()).toEqual(["start", "rebuild"]);
  });

  test("what the first release bound its chats to still counts as unchanged", async () => {
    const { models } = openHostBridge().catalog.read();
    const request = { model: selectModel(models, "claude-opus-5-5"), tools: [{ name: "read", inputSchema: {} }] };
    const bindings = [undefined, { mode: "plan" }].map(
      (cursorTools) => new CliBackend({}).constraintsOn({ ...request, cursorTools }).binding,
    );
    expect(bindings).toEqual(["65c1d685d98a0574bad75885d0cbbb53", "4e016b6a26b21a8ec769b3671117e59d"]);
  });

  test("the backend", async () => {
    const talk = withoutTools();
    for (const apiKey of [undefined, KEY, undefined]) {
      talk.request.apiKey = apiKey;
      expect((await talk.step(user("Hi"))).reason).toBe("stop");
    }
    expect([actions(), cli.requests.length, world.standIn.requests.length]).toEqual([
      ["start", "rebuild", "catch-up"],
      2,
      1,
    ]);
    // Back on the CLI, its own chat is told of the turn that it missed.
    expect(cli.requests[1].prompt).toMatch(/user\nHi\n.*assistant\nHello.*Hi$/s);
  });
});
