// SEQUENCES=100000 plays more sequences, and SEED=n plays other ones.
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { sequences } from "./moves.ts";
import { play } from "./play.ts";

const numRuns = Number(process.env.SEQUENCES ?? 1500);
const seed = Number(process.env.SEED ?? 1);
/** A mutant is caught by any failure, so there is no use in shrinking it. */
const endOnFailure = "STRYKER_MUTATOR_WORKER" in process.env;

const ACTIONS = ["start", "continue", "repeat", "follow-up", "catch-up", "rewind", "fork", "rebuild", "side-call"];
const EFFICIENCY_CHECKS = [
  "least work after stop",
  "least work after tool-calls",
  "covered by a checkpoint",
  "went on from a stopped run",
];

beforeAll(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterAll(() => void vi.useRealTimers());

test(`the core keeps its invariants over ${numRuns} random sequences`, {
  timeout: 120_000 + numRuns * 50,
}, async () => {
  const reached = {};
  const property = fc.asyncProperty(sequences, async (sequence) => {
    const { counts } = await play(sequence);
    for (const [what, count] of counts) reached[what] = (reached[what] ?? 0) + count;
  });
  await fc.assert(property, { numRuns, seed, endOnFailure });

  if (process.env.SEQUENCES) console.info(reached);
  for (const what of [...ACTIONS, ...EFFICIENCY_CHECKS]) expect(reached[what], what).toBeGreaterThan(numRuns / 50);
  for (const what of ["refused checkpoint", "failure from memory"]) expect(reached[what], what).toBeGreaterThan(0);
});
