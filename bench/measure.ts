// Takes a figure's samples in turn with its floor's, and puts them into a row of the table.
import { setTimeout as sleep } from "node:timers/promises";
import type { Rig } from "./rig.ts";

export interface Samples {
  ours: number[];
  floor: number[];
}

export interface Figure {
  title: string;
  floor: string;
  unit: "µs" | "ms" | "kB" | "MB";
  /** The highest ratio of the medians that is good enough. */
  target?: number;
  /** The highest median of ours that is good enough, in `unit`. */
  ceiling?: number;
  /** The most by which our median may exceed the floor's, in `unit`. */
  maxAdded?: number;
  measure(rig: Rig): Promise<Samples>;
}

/** Lets the side that has just run finish what it does in the background. */
export const SETTLE_MS = 20;

/** The sides take turns at going first, so that a drift in the machine's speed falls on both alike. */
export async function interleave(
  { warmUps, rounds }: { warmUps: number; rounds: number },
  sample: Record<keyof Samples, () => Promise<number>>,
): Promise<Samples> {
  const samples: Samples = { ours: [], floor: [] };
  for (let round = -warmUps; round < rounds; round++) {
    for (const side of round % 2 ? (["ours", "floor"] as const) : (["floor", "ours"] as const)) {
      const value = await sample[side]();
      if (round >= 0) samples[side].push(value);
      await sleep(SETTLE_MS);
    }
  }
  return samples;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function quantile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const [below = NaN, above = below] = sorted.slice(Math.floor(place));
  return below + (above - below) * (place % 1);
}

export const median = (values: number[]): number => quantile(values, 0.5);

export const TABLE_HEAD = [
  "| Name | Figure | anycursor | Floor | Against | Ratio | Target | Rounds |",
  "| --- | --- | --- | --- | --- | --- | --- | --- |",
].join("\n");

export function toRow(name: string, figure: Figure, samples: Samples): string {
  const { title, floor, unit } = figure;
  const describe = (values: number[]): string => {
    const digits = median(values) < 100 ? 1 : 0;
    const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(values, share).toFixed(digits));
    return `${middle} ${unit} (${low} to ${high})`;
  };
  const ratio = median(samples.ours) / median(samples.floor);
  const figures = [describe(samples.ours), describe(samples.floor), floor, `${ratio.toFixed(2)}x`];
  return `| ${[`\`${name}\``, title, ...figures, judge(figure, samples), samples.ours.length].join(" | ")} |`;
}

function judge({ target, ceiling, maxAdded, unit }: Figure, samples: Samples): string {
  const [ours, floor] = [median(samples.ours), median(samples.floor)];
  const verdict = (goal: string, isMet: boolean): string => `${goal}, ${isMet ? "met" : "**missed**"}`;
  if (target !== undefined) return verdict(`${target}x`, ours / floor <= target);
  if (ceiling !== undefined) return verdict(`under ${ceiling} ${unit}`, ours <= ceiling);
  return maxAdded === undefined ? "" : verdict(`at most ${maxAdded} ${unit} more`, ours - floor <= maxAdded);
}
