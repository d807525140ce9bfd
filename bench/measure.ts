// Takes a figure's samples in turn with its floor's, and puts them into a row of the table.
import { setTimeout as sleep } from "node:timers/promises";
import type { Rig } from "./rig.ts";

/** The two values at one index were taken one after the other, and form a pair. */
export interface Samples {
  ours: number[];
  floor: number[];
}

export interface Figure {
  title: string;
  floor: string;
  unit: "µs" | "ms" | "kB" | "MB";
  /** The highest ratio to the floor that is good enough. */
  target?: number;
  /** The highest median of ours that is good enough, in `unit`. */
  ceiling?: number;
  /** The most by which ours may exceed the floor, in `unit`. */
  maxAdded?: number;
  measure(rig: Rig): Promise<Samples>;
}

/** `play` asks one question through anycursor, and gives the bytes that the host sends its own vendor for the same. */
export function firstRead(host: string, play: (rig: Rig) => Promise<number>): Figure {
  return {
    title: `Read before the first word in ${host}`,
    floor: "its request to its own vendor",
    unit: "kB",
    target: 1.1,
    async measure(rig) {
      const floor = await play(rig);
      return { ours: [(await rig.tally()).newBytes / 1000], floor: [floor / 1000] };
    },
  };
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

/**
 * The range that holds the true median with at least 95% confidence, whatever the distribution. Each value falls below
 * that median as often as a coin shows heads, so the bounds come from the binomial distribution. Fewer than six values
 * cannot give that confidence, and then it is their whole range.
 */
export function intervalOf(values: number[]): [low: number, high: number] {
  const sorted = values.toSorted((a, b) => a - b);
  let dropped = 0;
  let chance = 0.5 ** sorted.length;
  for (let tail = chance; ; dropped++) {
    chance *= (sorted.length - dropped) / (dropped + 1);
    tail += chance;
    if (tail > 0.025) return [sorted[dropped] ?? NaN, sorted.at(-1 - dropped) ?? NaN];
  }
}

export const TABLE_HEAD = [
  "| Name | Figure | anycursor | Floor | Against | Ratio | Target | Pairs |",
  "| --- | --- | --- | --- | --- | --- | --- | --- |",
].join("\n");

export function toRow(name: string, figure: Figure, samples: Samples): string {
  const { title, floor, unit } = figure;
  const amount = (values: number[]): string => `${median(values).toFixed(median(values) < 100 ? 1 : 0)} ${unit}`;
  const ratios = ratiosOf(samples);
  const [low, high] = intervalOf(ratios).map((bound) => bound.toFixed(2));
  const ratio = `${median(ratios).toFixed(2)}x${low === high ? "" : ` (${low} to ${high})`}`;
  const cells = [
    title,
    amount(samples.ours),
    amount(samples.floor),
    floor,
    ratio,
    judge(figure, samples),
    ratios.length,
  ];
  return `| \`${name}\` | ${cells.join(" | ")} |`;
}

const ratiosOf = ({ ours, floor }: Samples): number[] => ours.map((value, pair) => value / (floor[pair] ?? NaN));

function judge({ target, ceiling, maxAdded, unit }: Figure, samples: Samples): string {
  if (target !== undefined) return `${target}x, ${verdict(ratiosOf(samples), target)}`;
  if (ceiling !== undefined) return `under ${ceiling} ${unit}, ${verdict(samples.ours, ceiling)}`;
  if (maxAdded === undefined) return "";
  const added = samples.ours.map((value, pair) => value - (samples.floor[pair] ?? NaN));
  return `at most ${maxAdded} ${unit} more, ${verdict(added, maxAdded)}`;
}

/** A target is met or missed only if the whole interval lies on one side of it. */
function verdict(values: number[], limit: number): string {
  const [low, high] = intervalOf(values);
  if (high <= limit) return "met";
  return low > limit ? "**missed**" : "unclear";
}
