// A run keeps the instructions that it started with. Hosts change theirs in mid-turn: at midnight, when AGENTS.md is
// edited, or with a plugin's status line. A note about such a change costs far less than a new run.
import type { ContentPart } from "../contract/step.ts";
import type { Compatibility } from "./plan.ts";

/** A change to more than this share of the instructions is a new set of them, which deserves a new run. */
const MAX_DRIFT = 0.1;

export function compareInstructions(before = "", after = ""): Compatibility["instructions"] {
  if (before === after) return "same";
  const isClock = before.replace(/\d+/g, "0") === after.replace(/\d+/g, "0");
  const changed = [...linesOnlyIn(before, after), ...linesOnlyIn(after, before)].join("\n");
  return isClock || changed.length <= after.length * MAX_DRIFT ? "drifted" : "replaced";
}

export function noteOnDrift(before = "", after = ""): ContentPart[] {
  if (before === after) return [];
  const [removed, added] = [linesOnlyIn(before, after), linesOnlyIn(after, before)];
  const lines = [
    ...(removed.length > 0 ? ["These lines of your instructions no longer apply:", ...removed] : []),
    ...(added.length > 0 ? ["These lines are new in your instructions, and apply from now on:", ...added] : []),
  ];
  const text = `<system-reminder>\n${lines.join("\n")}\n</system-reminder>`;
  return lines.length > 0 ? [{ type: "text", text, transient: true }] : [];
}

function linesOnlyIn(text: string, other: string): string[] {
  const known = new Set(other.split("\n"));
  return text.split("\n").filter((line) => line.trim() && !known.has(line));
}
