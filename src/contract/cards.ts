// What Cursor does with its own tools, as every host is to show it.
import { randomBytes } from "node:crypto";
import type { Card, CardEvent } from "./step.ts";

type Interruption = "missing completion" | "aborted" | "run failed";

export const CARD_ID_PREFIX = "card_";
const LOOKING_ONLY = new Set<Card["kind"]>([
  "read",
  "ls",
  "glob",
  "grep",
  "code-search",
  "web-search",
  "web-fetch",
  "todos",
  "plan",
]);
const IN_A_LINE = 200;
export const NOTE_START = "[Done with Cursor's own tool ";

const newCardId = (): string => CARD_ID_PREFIX + randomBytes(9).toString("base64url");

export function mayChangeThings({ kind }: Card): boolean {
  return !LOOKING_ONLY.has(kind);
}

export function unfinished(card: Card, reason: Interruption): Card {
  return { ...card, state: "failed", output: didNotComplete(card.tool, reason) };
}

export function noticeCard(text: string): CardEvent {
  return toEvent({ id: newCardId(), kind: "other", tool: "notice", subject: text, state: "done", output: "" });
}

export function didNotComplete(tool: string, reason: Interruption | "" = ""): string {
  return `Cursor ${tool} did not complete: ${reason}`;
}

/** For a model that reads the history later. */
export function noteOn({ output, ...card }: Pick<Card, "tool" | "subject" | "state" | "output">): string {
  return `${NOTE_START}${describe(card)}${output && ` → ${inALine(output)}`}]`;
}

function describe({ tool, subject, state }: Pick<Card, "tool" | "subject" | "state">): string {
  return `${tool}${subject && `: ${inALine(subject)}`}${state === "failed" ? " (failed)" : ""}`;
}

function inALine(text: string): string {
  const line = text.trim().replace(/\s+/g, " ");
  return line.length > IN_A_LINE ? `${line.slice(0, IN_A_LINE).toWellFormed()}…` : line;
}

/** Pairs each of a run's tools with its end, and gives both one id of ours. */
export class RunningCards {
  /** By the backend's id. */
  readonly #running = new Map<string, Card>();

  /** Undefined for a start that was reported before. */
  update(reported: Card): CardEvent | undefined {
    if (reported.state === "running") {
      if (this.#running.has(reported.id)) return undefined;
      const card = { ...reported, id: newCardId() };
      this.#running.set(reported.id, card);
      return toEvent(card);
    }
    const key = this.#running.has(reported.id) ? reported.id : this.#findTwin(reported);
    const id = this.#running.get(key)?.id ?? newCardId();
    this.#running.delete(key);
    return toEvent({ ...reported, id });
  }

  interrupt(reason: Interruption): CardEvent[] {
    const cards = [...this.#running.values()];
    this.#running.clear();
    return cards.map((card) => toEvent(unfinished(card, reason)));
  }

  /** Cursor is reported to end some tools under another id. */
  #findTwin({ id, tool, subject }: Card): string {
    return [...this.#running].find(([, card]) => card.tool === tool && card.subject === subject)?.[0] ?? id;
  }
}

function toEvent(card: Card): CardEvent {
  return { type: "activity", kind: "card", text: `Cursor ${describe(card)}`, card };
}
