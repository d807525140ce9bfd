// The store on disk: its limits, its claims and its pruning.
import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { pruneIfDue } from "../../src/state/prune.ts";
import { FileRecordStore } from "../../src/state/record-store.ts";
import { findPaths } from "../../src/system/paths.ts";

const REPLY = { calls: [], abandoned: [], texts: [] };
const DAY_MS = 24 * 60 * 60 * 1000;
const ELSEWHERE = "record.7-0000aaaa-0000bbbb.json";

function setUp() {
  const home = mkdtempSync(join(tmpdir(), "anycursor-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const paths = findPaths({ HOME: home, USERPROFILE: home });
  const store = new FileRecordStore(paths.conversations, () => {});
  const create = (key = "key") => {
    const claim = store.create(key);
    claim.save({ state: "idle", project: "", seen: 1, digest: "", reply: REPLY, known: [] });
    return claim;
  };
  const createExpired = (key) => {
    const claim = create(key);
    claim.release();
    for (const name of ["record.json", ""]) utimesSync(join(claim.agent.home, name), 1, 1);
  };
  return { paths, root: paths.conversations, store, create, createExpired };
}

test("a key keeps the 100 agents that were used last, and any that is claimed, and lists the latest first", () => {
  const { store, create } = setUp();
  const ids = Array.from({ length: 110 }, (_, index) => {
    const claim = create();
    if (index > 0) claim.release();
    utimesSync(claim.agent.home, index, index);
    return claim.agent.id;
  });
  expect(store.list("key").map(({ id }) => id)).toEqual([ids[0], ...ids.slice(10)].reverse());
});

test.runIf(process.platform === "linux").each([
  ["another process", (name) => name.replace(`.${process.pid}-`, `.${process.ppid}-`)],
  ["this process", () => `record.${process.pid}-0000aaaa.json`],
  ["this process, and the claim is the first release's", () => `record.${process.pid}.json`],
])("a crashed holder's claim is taken over though its process id now belongs to %s", (_name, rename) => {
  const { store, create } = setUp();
  const { id, home } = create().agent;
  expect(store.claim("key", id)).toBeUndefined();
  const [name] = readdirSync(home);
  renameSync(join(home, name), join(home, rename(name)));
  expect(store.claim("key", id)?.record).toMatchObject({ seen: 1 });
});

test("a claim of the first release's is respected while its process runs", () => {
  const { store, create } = setUp();
  const { id, home } = create().agent;
  renameSync(join(home, readdirSync(home)[0]), join(home, `record.${process.ppid}.json`));
  expect(store.claim("key", id)).toBeUndefined();
});

test("a process that lost its claim to another neither writes the record nor deletes the agent", () => {
  const claim = setUp().create();
  const { home } = claim.agent;
  renameSync(join(home, readdirSync(home)[0]), join(home, ELSEWHERE));
  claim.save({ seen: 2, kept: 2, digest: "" });
  claim.release();
  expect(readdirSync(home)).toEqual([ELSEWHERE]);
});

test("a checkpoint that a crash cut short does not spoil the next, and a claimed agent is found by its term", () => {
  const { root, store, create } = setUp();
  const claim = create();
  const checkpoint = (id) => ({ id, marks: [], reply: REPLY, project: "", known: [] });
  claim.addCheckpoints([checkpoint("a")]);
  appendFileSync(join(claim.agent.home, "checkpoints.jsonl"), '\n{"version":1,"id":"b","ma');
  claim.addCheckpoints([checkpoint("c")]);
  claim.index(["term"]);
  expect(store.search("term").flatMap((agent) => store.checkpointsOf(agent))).toEqual(["a", "c"].map(checkpoint));
  claim.remove();
  expect([readdirSync(root), readdirSync(`${root}.index`)]).toEqual([[], []]);
});

test.each([
  ["a minute ago", -60_000, true],
  ["a day ago", -DAY_MS, false],
  ["a year ahead", 365 * DAY_MS, false],
])("with a pruning stamp dated %s", async (_name, offset, isKept) => {
  const { paths, root, createExpired } = setUp();
  createExpired("key");
  writeFileSync(`${root}.pruned`, "");
  utimesSync(`${root}.pruned`, new Date(), new Date(Date.now() + offset));
  await pruneIfDue(paths);
  expect(existsSync(join(root, "key"))).toBe(isKept);
});

test("pruning gives way to a process that exits, and later ones finish the pass", async () => {
  const { paths, root, createExpired } = setUp();
  for (let n = 0; n < 50; n++) createExpired(`key${n}`);
  // Each look at the clock costs 5 ms, as on a disk that holds far more.
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 5));
  onTestFinished(() => clock.mockRestore());
  await pruneIfDue(paths, AbortSignal.abort());
  expect(readdirSync(root)).toHaveLength(50);
  for (let exits = 0; exits < 15; exits++) await pruneIfDue(paths, AbortSignal.abort());
  expect([readdirSync(root), existsSync(`${root}.pruning.json`)]).toEqual([[], false]);
});

test("version 1 of an unfinished pruning pass opens, and its measurements are used", async () => {
  const { paths, root, createExpired } = setUp();
  createExpired("key");
  const [agent] = readdirSync(join(root, "key"));
  // Measured anew, this agent would be too old to keep.
  writeFileSync(`${root}.pruning.json`, `{"version":1,"measured":{"key/${agent}":[100,${Date.now()}]}}`);
  await pruneIfDue(paths);
  expect([readdirSync(root), existsSync(`${root}.pruning.json`)]).toEqual([["key"], false]);
});
