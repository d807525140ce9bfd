// One scale of thinking levels over the four parameters in which Cursor's models spell theirs.
import { THINKING_LEVELS, type ThinkingLevel } from "../contract/step.ts";
import { type Variant, valueOf } from "./catalog.ts";

const PARAMETERS = ["reasoning", "effort", "reasoning_effort", "thinking"];

/** Each level's spellings, the preferred one first. */
const SPELLINGS: Record<ThinkingLevel, string[]> = {
  off: ["none", "off", "false"],
  minimal: ["minimal"],
  low: ["low"],
  medium: ["medium"],
  high: ["high", "true"],
  xhigh: ["xhigh", "extra-high"],
  max: ["max"],
};

/** Where a model has both a switch and an effort, a switch that is off wins, and one that is on defers to the effort. */
function spellingOf(variant: Variant): string | undefined {
  const values = PARAMETERS.flatMap((parameter) => valueOf(variant, parameter) ?? []);
  return SPELLINGS.off.find((off) => values.includes(off)) ?? values.find((value) => value !== "true") ?? values[0];
}

/** For each level that these variants have, cheapest first, the first variant that gives it. */
export function levelsIn(variants: Variant[]): Map<ThinkingLevel, Variant> {
  const levels = new Map<ThinkingLevel, Variant>();
  const bySpelling = Map.groupBy(variants, spellingOf);
  for (const level of THINKING_LEVELS) {
    const [variant] = SPELLINGS[level].flatMap((spelling) => bySpelling.get(spelling) ?? []);
    if (variant) levels.set(level, variant);
  }
  return levels;
}

/** The variant for a level; else for the next higher one; else for the highest. */
export function nearestLevel(variants: Variant[], wanted: ThinkingLevel): Variant | undefined {
  const levels = [...levelsIn(variants)];
  const rank = (level: ThinkingLevel): number => THINKING_LEVELS.indexOf(level);
  return (levels.find(([level]) => rank(level) >= rank(wanted)) ?? levels.at(-1))?.[1];
}
