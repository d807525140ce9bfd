import { mkdtempSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FileRecordStore } from "../../src/state/record-store.ts";

test("a key keeps the 100 agents that were used last, and any that is claimed", () => {
  const root = mkdtempSync(join(tmpdir(), "anycursor-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const store = new FileRecordStore(root, () => {});
  const ids = Array.from({ length: 110 }, (_, index) => {
    const claim = store.create("key");
    claim.save({ seen: 1, kept: 1, digest: "" });
    if (index > 0) claim.release();
    utimesSync(claim.agent.home, index, index);
    return claim.agent.id;
  });
  expect(readdirSync(join(root, "key")).sort()).toEqual([ids[0], ...ids.slice(10)].sort());
});
