import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findPaths } from "../../src/system/paths.ts";
import { prune } from "../../src/state/prune.ts";
import { installFakeCli } from "../fake-cli/index.ts";
import { readSample, WORKSPACE } from "../stored/sample.ts";
import { assistant, chat, result, setUp, user } from "../support/bridge.ts";
import { startHost } from "../support/host-process.ts";
import { filesUnder, isAlive, KEY, writeFiles } from "../support/world.ts";

const DAY = 24 * 60 * 60 * 1000;

/** A conversation of one turn, whose bridge has been closed and opened again. */
async function afterRestart() {
  const context = await setUp();
  const talk = chat(context.bridge);
  await talk.step(user("TEXT Remember this"));
  await context.bridge.close();
  talk.bridge = context.open();
  return { ...context, talk, folder: context.world.agentFolders()[0] };
}

test("after a restart a follow-up resumes the agent, and all state is owner-only", async () => {
  const { talk, standIn, world } = await afterRestart();
  await talk.step(user("Next"));
  const [first, second] = standIn.requests;
  expect(second).toMatchObject({ prompt: "Next", conversationId: first.conversationId });
  expect(second.history.map(({ text }) => text)).toEqual(["TEXT Remember this", "Remember this"]);

  await talk.bridge.close();
  const everything = ["", ...readdirSync(world.state, { recursive: true })];
  expect(everything.filter((name) => statSync(join(world.state, name)).mode & 0o077)).toEqual([]);
  expect(filesUnder(world.home).filter((path) => !path.startsWith(world.state))).toEqual([]);
  expect(filesUnder(join(world.state, "scratch"))).toEqual([]);
});

test("the state folder can be moved", async () => {
  const { talk, standIn, world, open } = await afterRestart();
  cpSync(world.env.XDG_STATE_HOME, join(world.root, "moved"), { recursive: true });
  talk.bridge = open({ env: { XDG_STATE_HOME: join(world.root, "moved") } });
  await talk.step(user("Next"));
  expect(standIn.requests[1].prompt).toBe("Next");
});

const turnsOf = (...words) => words.flatMap((word) => [user(`TEXT ${word}`), assistant(word)]);

test("a conversation stored by the first release goes on, on both backends, and its next turn can be undone", async () => {
  const { world, standIn, open } = await setUp({ settings: { logLevel: "info" } });
  writeFiles(world.home, readSample("v1", world.root));
  const talk = chat(open(), { sessionId: "sdk", workspace: WORKSPACE });
  for (const words of ["Undone", "Next"]) {
    talk.messages = turnsOf("Remembered.");
    await talk.step(user(words));
  }
  expect(standIn.requests[1]).toMatchObject({
    prompt: expect.not.stringContaining("Remembered"),
    history: { length: 2 },
  });
  expect(world.actions("sdk")).toEqual(["follow-up", "rewind"]);

  const cli = await installFakeCli(world);
  onTestFinished(() => cli.close());
  const onCli = chat(open(), { sessionId: "cli", model: "composer-2.5", workspace: WORKSPACE });
  await onCli.step(...turnsOf("Remembered."), user("Next"));
  expect(world.actions("cli")).toEqual(["follow-up"]);
});

test("the sample of stored checkpoints opens, for a fork and for a rewind", async () => {
  const { world, standIn, bridge } = await setUp();
  const files = Object.entries(JSON.parse(readFileSync(new URL("checkpoints.sample", import.meta.url), "utf8")));
  const contentOf = (file) => (file.base64 ? Buffer.from(file.base64, "base64") : file);
  writeFiles(world.state, Object.fromEntries(files.map(([path, file]) => [path, contentOf(file)])));
  await chat(bridge, { sessionId: "fork", workspace: WORKSPACE }).step(...turnsOf("one", "two", "three"), user("Fork"));
  await chat(bridge, { workspace: WORKSPACE }).step(...turnsOf("one", "two"), user("Rewind"));
  expect(
    standIn.requests.map(({ prompt, history }) => [
      prompt.replace(/^<system-reminder>.*<\/system-reminder>\s+/s, ""),
      history.length,
    ]),
  ).toEqual([
    ["Fork", 6],
    ["Rewind", 4],
  ]);
});

const blobsOf = (folder) => filesUnder(join(folder, "blobs"));
const edit = (path, change) =>
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...change }));

const DAMAGES = {
  "a missing record": (folder) => rmSync(join(folder, "record.json")),
  "a cut-off record": (folder) => writeFileSync(join(folder, "record.json"), '{"version":1,"se'),
  "a record of the wrong shape": (folder) => edit(join(folder, "record.json"), { state: "unheard of" }),
  "a missing agent file": (folder) => rmSync(join(folder, "agent.json")),
  "an empty agent file": (folder) => writeFileSync(join(folder, "agent.json"), ""),
  "a missing blob": (folder) => rmSync(blobsOf(folder)[0]),
  "a set of damaged blobs": (folder) => blobsOf(folder).forEach((path) => writeFileSync(path, "damaged")),
};

test("each kind of damage costs a rebuild, not an error", async () => {
  const { bridge, open, standIn, world } = await setUp();
  const talks = {};
  const folders = {};
  for (const kind of Object.keys(DAMAGES)) {
    const known = world.agentFolders();
    talks[kind] = chat(bridge, { sessionId: kind });
    await talks[kind].step(user(`TEXT Remember ${kind}`));
    folders[kind] = world.agentFolders().find((folder) => !known.includes(folder));
  }
  await bridge.close();

  const restarted = open();
  for (const [kind, talk] of Object.entries(talks)) {
    DAMAGES[kind](folders[kind]);
    talk.bridge = restarted;
    expect((await talk.step(user("TEXT Back"))).text, kind).toBe("Back");
    const rebuilt = { history: [], prompt: expect.stringContaining(`Remember ${kind}`) };
    expect(standIn.requests.at(-1), kind).toMatchObject(rebuilt);
    await talk.step(user("Next"));
    expect(standIn.requests.at(-1).prompt, kind).toBe("Next");
  }
});

test("a later release's record costs a rebuild, and goes only when the user deletes it", async () => {
  const { talk, standIn, folder, world } = await afterRestart();
  edit(join(folder, "record.json"), { version: 99 });
  const contents = () => filesUnder(folder).map((path) => [path, readFileSync(path, "hex")]);
  const before = contents();
  expect((await talk.step(user("TEXT Back"))).text).toBe("Back");
  expect(standIn.requests[1].prompt).toContain("Remember this");
  await prune(findPaths(world.env), { ageMs: 0, bytes: 0 });
  expect(contents()).toEqual(before);
  await talk.bridge.forget("session");
  expect(world.agentFolders()).toEqual([]);
});

test("two hosts take turns on one agent, and never share it at once", async () => {
  const { standIn, world } = await setUp();
  const hosts = [startHost(world), startHost(world)];
  const talk = chat(undefined);
  for (const turn of [0, 1, 2, 3]) {
    talk.bridge = hosts[turn % 2];
    await talk.step(user(`TEXT ${turn}`));
    expect(standIn.requests[turn]).toMatchObject({ prompt: `TEXT ${turn}`, history: { length: 2 * turn } });
  }

  const branches = hosts.map((host) => Object.assign(chat(host), { messages: [...talk.messages] }));
  const steps = await Promise.all(branches.map((branch, n) => branch.step(user(`CALL read {"n":${n}}`))));
  expect(new Set(standIn.openRuns().map((run) => run.conversationId)).size).toBe(2);
  const answers = await Promise.all(branches.map((branch, n) => branch.step(result(steps[n].calls[0], `r${n}`))));
  expect(answers.map(({ text }) => text)).toEqual(["[read returned: r0]", "[read returned: r1]"]);
});

test("a host killed while parked leaves no engine, and another host catches its agent up", async () => {
  const { bridge, standIn, world } = await setUp();
  const host = startHost(world);
  const talk = chat(host);
  await talk.step(user("Hi"));
  const { calls } = await talk.step(user("CALL write {}"));
  await host.kill();
  await expect.poll(() => world.engines().filter(isAlive)).toEqual([]);
  expect(filesUnder(join(world.state, "scratch"))).toEqual([]);

  talk.bridge = bridge;
  await talk.step(result(calls[0], "Written"));
  expect(standIn.requests[2]).toMatchObject({
    conversationId: standIn.requests[0].conversationId,
    prompt: expect.stringContaining("Written"),
  });
});

test("on a full disk, turns still finish and no history is lost", async () => {
  const { talk, standIn, world } = await afterRestart();
  const healthy = talk.bridge;
  talk.bridge = startHost(world, { diskFull: true });
  const { calls } = await talk.step(user("CALL read {}"));
  expect((await talk.step(result(calls[0], "While full"))).text).toBe("[read returned: While full]");
  expect(standIn.requests).toHaveLength(2);

  for (const bridge of [talk.bridge, healthy]) {
    talk.bridge = bridge;
    expect((await talk.step(user("TEXT Next"))).text).toBe("Next");
    expect(standIn.requests.at(-1)).toMatchObject({
      history: [],
      prompt: expect.stringMatching(/Remember this.*While full/s),
    });
  }
});

test("a state folder that cannot be made is a clear error", async () => {
  const { open, world } = await setUp();
  writeFiles(world.root, { file: "" });
  const { error } = await chat(open({ env: { XDG_STATE_HOME: join(world.root, "file") } })).step(user("Hi"));
  expect(error).toMatchObject({ code: "state-unwritable", message: expect.stringMatching(/ENOTDIR.*XDG_STATE_HOME/) });
});

test("state is pruned by age after a step and by size, oldest first, but never while in use", async () => {
  // A checkpoint of the parked run could be written after its files have been made old.
  const { bridge, open, world } = await setUp({ standIn: { checkpoints: "final" } });
  const folders = {};
  const age = (path, days) => utimesSync(path, new Date(), new Date(Date.now() - days * DAY));
  for (const [sessionId, days] of Object.entries({ parked: 50, ancient: 31, older: 3, newer: 2 })) {
    const known = world.agentFolders();
    await chat(bridge, { sessionId }).step(user(sessionId === "parked" ? "CALL read {}" : "Hi"));
    const folder = world.agentFolders().find((path) => !known.includes(path));
    for (const name of ["", ...readdirSync(folder, { recursive: true })]) age(join(folder, name), days);
    folders[sessionId] = folder;
  }
  const left = () => Object.keys(folders).filter((name) => existsSync(folders[name]));
  const deadEngine = `scratch/${2 ** 22 + 1}-x/transcript.jsonl`;
  writeFiles(world.state, { [deadEngine]: "text" });
  age(join(world.state, "conversations.pruned"), 1);

  const later = open();
  await chat(later, { purpose: "aside" }).step(user("Hi"));
  await later.close();
  expect(left()).toEqual(["parked", "older", "newer"]);
  expect(existsSync(join(world.state, deadEngine))).toBe(false);

  const size = filesUnder(folders.newer).reduce((sum, path) => sum + statSync(path).size, 0);
  await prune(findPaths(world.env), { ageMs: Infinity, bytes: size * 1.5 });
  expect(left()).toEqual(["parked", "newer"]);
});

test("the log says why history was sent again, holds prompts only at the debug level, and never a key", async () => {
  const script = (run) =>
    run.prompt.endsWith("Fail") ? run.fail("permission_denied", `\u001b[2Jkey ${KEY}: ${run.prompt}`) : run.text("ok");
  const { bridge, open, world } = await setUp({ standIn: { script } });
  const talk = chat(bridge);
  await talk.step(user("private words"));
  talk.messages = [];
  const { error } = await talk.step(
    user("other private words"),
    { role: "assistant", content: [{ type: "text", text: "x" }] },
    user("Fail"),
  );
  expect(error.message).toContain(": key [redacted]: ");
  expect(world.log()).toContainEqual(
    expect.objectContaining({ action: "rebuild", reason: "the history differs from what Cursor was sent" }),
  );
  expect(world.logText()).not.toContain("private words");

  await chat(open({ settings: { logLevel: "debug" } }), { sessionId: "debug" }).step(user(`private words ${KEY} Fail`));
  expect(world.logText()).toContain("private words [redacted]");
  expect(
    filesUnder(world.state).filter((path) => readFileSync(path, "utf8").includes(KEY) && !path.includes("blobs")),
  ).toEqual([]);
});
